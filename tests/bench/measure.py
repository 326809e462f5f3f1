"""What every benchmark is handed: the programs, the stopwatch and the way to report."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

WARM_UP_ROUNDS = 20


def interleaved_medians(trials: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """For work that needs setting up, so that each trial times itself. They take turns to lead."""
    figures: dict[str, list[float]] = {name: [] for name in trials}
    for number in range(rounds):
        for name in list(trials)[:: -1 if number % 2 else 1]:
            figures[name].append(trials[name]())
    return {name: statistics.median(column) for name, column in figures.items()}


def cpu_nanoseconds(pid: int) -> int:
    """From the clock of another process, as clock_getcpuclockid() names it."""
    return time.clock_gettime_ns(~pid << 3 | 2)


class Bench:
    def __init__(self, build):
        self.custody = str(build / "custody")
        self._stopwatch = str(build / "tests" / "bench" / "stopwatch")

    def program(self, name):
        """The full path, so that no search of PATH is timed."""
        return shutil.which(name) or sys.exit(f"{name} is not installed; run make setup")

    def median_ms(self, commands, rounds, warm_up=WARM_UP_ROUNDS):
        """Times a dict of commands side by side, and returns their medians by the same keys."""
        words = [word for command in commands.values() for word in (",", *command)][1:]
        timed = subprocess.check_output(
            [self._stopwatch, str(warm_up + rounds), *words], stdin=subprocess.DEVNULL
        )
        rows = [map(int, line.split()) for line in timed.splitlines()[warm_up:]]
        medians = [statistics.median(column) / 1e6 for column in zip(*rows)]
        return dict(zip(commands, medians))

    def report(self, label, figure, unit, at_most=None, at_least=None):
        line = f"  {label:<44}{figure:>9.2f} {unit}"
        if at_most is not None:
            line = f"{line:<72}target {at_most:g}: {'met' if figure <= at_most else 'MISSED'}"
        if at_least is not None:
            line = f"{line:<72}target {at_least:g}: {'met' if figure >= at_least else 'MISSED'}"
        print(line, flush=True)
