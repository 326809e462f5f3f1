"""main.py BIN SECONDS: keeps 100 runs going under pressure, then looks for what they left.

BIN holds custody and the fixtures. The observer shares no code with custody."""

from __future__ import annotations

import os
import shutil
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import commands
from enclosure import Enclosure
from residents import Batch, Server
from stage import Stage
from system import PATIENCE, SWEEP_PATIENCE, Child, Family, children_of, expect, wait_until

COMMAND_LANES = 70
SERVER_LANES = 20
BATCH_JOBS = 10
SAMPLE_SECONDS = 0.25
LONGEST_RUN = SWEEP_PATIENCE + PATIENCE


def furnish(folder: Path, programs: str) -> None:
    """The programs are copied, so that a rebuild cannot change them."""
    shutil.copytree(programs, folder / "bin")
    for name in ("state", "tmp"):
        (folder / name).mkdir(0o700)
    os.environ.pop("CUSTODY_RUN", None)
    os.environ.update(
        PATH=f"{folder}/bin:{os.environ['PATH']}",
        CUSTODY_STATE_DIR=f"{folder}/state",
        TMPDIR=f"{folder}/tmp",
        SOAK_SECRET="a secret of the soak",
    )


def press(stage: Stage, seconds: int, disk: str) -> list[Child]:
    words = [sys.executable, "-B", str(Path(__file__).resolve().with_name("pressure.py"))]
    words.append(str(seconds + LONGEST_RUN + 2 * PATIENCE))
    hogs = [stage.start(words) for _ in os.sched_getaffinity(0)]
    if stage.enclosure.times_full() is None:
        print("there is no memory pressure: no memory cgroup can be made here", file=sys.stderr)
        return hogs
    hogs.append(stage.start([*words, disk]))
    wait_until(stage.enclosure.times_full, "the memory cgroup never filled")
    return hogs


def relieve(hogs: list[Child]) -> None:
    for hog in hogs:
        hog.signal(signal.SIGTERM)
    expect(all(hog.wait() == -signal.SIGTERM for hog in hogs), "the pressure did not last")


def look_for_leavings(stage: Stage) -> None:
    with stage.noting("at the end"):
        wait_until(lambda: not children_of(os.getpid()), "a process is left", patience=10)
    for what, left in {
        "cgroups": stage.enclosure.below(),
        "journal entries": os.listdir(stage.folder / "state"),
        "temporary files": os.listdir(stage.folder / "tmp"),
    }.items():
        with stage.noting("at the end"):
            expect(not left, f"{len(left)} {what} are left: {left[:5]}")


def soak(stage: Stage, seconds: int, disk: str) -> None:
    stage.probe()
    server = Server(stage)
    hogs = press(stage, seconds, disk)
    stage.deadline = time.monotonic() + seconds
    batch = Batch(stage, BATCH_JOBS)
    work = [lambda: commands.lane(stage)] * COMMAND_LANES + [server.lane] * SERVER_LANES
    lanes = [threading.Thread(target=each, daemon=True) for each in work]
    for lane in lanes:
        lane.start()
    at_once = []
    while stage.goes_on():
        time.sleep(SAMPLE_SECONDS)
        at_once.append(len(os.listdir(stage.folder / "state")))
        with stage.noting("batch"):
            batch.sample()

    lasted = time.monotonic() - stage.deadline + seconds
    notes = []
    with stage.noting("batch", stage.folder / "log"):
        notes.append(batch.finish())
    with stage.noting("a lane"):
        wait_until(lambda: not any(lane.is_alive() for lane in lanes), "it hung", LONGEST_RUN)
    with stage.noting("serve", stage.folder / "log"):
        notes.append(server.finish())
    with stage.noting("pressure"):
        relieve(hogs)
    look_for_leavings(stage)

    print(f"{sum(stage.tally.values())} runs in {lasted:.0f} s: {len(stage.faults)} faults")
    print(f"  at once: {statistics.median_low(at_once)} at the median, {max(at_once)} at most")
    print(f"  memory was at its limit {stage.enclosure.times_full() or 0} times")
    for note in notes + [f"{count:6} {kind}" for kind, count in sorted(stage.tally.items())]:
        print(f"  {note}")


def interrupt(number: int, _frame: object) -> None:
    """Only once, so that a second signal does not cut the tidying short."""
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> int:
    if len(sys.argv) != 3 or not sys.argv[2].isdecimal() or int(sys.argv[2]) < 1:
        sys.exit("usage: main.py BIN SECONDS")
    signal.signal(signal.SIGTERM, interrupt)
    signal.signal(signal.SIGINT, interrupt)
    programs = os.path.abspath(sys.argv[1])
    folder = Path(tempfile.mkdtemp(prefix="custody-soak."))
    stage = Stage(folder, Enclosure(), Family())
    try:
        furnish(folder, programs)
        stage.enclosure.open(folder.name)
        soak(stage, int(sys.argv[2]), os.path.dirname(programs))
    finally:
        stage.deadline = 0
        wait_until(stage.family.kill_all, "a process cannot be killed")
        stage.enclosure.close()
        shutil.rmtree(folder)
    return 1 if stage.faults else 0


if __name__ == "__main__":
    sys.exit(main())
