"""What the lanes of a soak share: the folder, the clock, the tally, and how a run is judged."""

from __future__ import annotations

import collections
import contextlib
import random
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from enclosure import Enclosure
from system import PATIENCE, SWEEP_PATIENCE, Child, Family, expect, is_locked, peek

MAX_FAULTS = 10
ESCAPES = ["background", "stubborn", "setsid", "daemon", "stopped", "headless"]
MODES = [f"--contain={mode}" for mode in ("cgroup", "subreaper", "pidns")]
EXTRAS = [
    "--tmpdir",
    "--cleanup=true",
    "--redact-env=SOAK_SECRET",
    "--memory=64M",
    "--pids=64",
    "--cpus=1",
    "--cpuset=0",
    "--cpu-time=1m",
]


def escape() -> str:
    """A shell line that leaves a process behind, which holds the lock on the file `lock`."""
    return f"mark lock escape {random.choice(ESCAPES)}"


def dwell() -> float:
    return random.uniform(1, 5)


def judge(folder: Path, receipt: dict[str, Any]) -> None:
    expect(receipt["release"]["verified"], f"the release was not verified: {receipt['release']}")
    expect(not is_locked(folder / "lock"), "verified while something lived")


class Stage:
    def __init__(self, folder: Path, enclosure: Enclosure, family: Family) -> None:
        self.folder = folder
        self.enclosure = enclosure
        self.family = family
        self.deadline = 0.0
        self.lock = threading.Lock()
        self.tally: collections.Counter[str] = collections.Counter()
        self.faults: list[str] = []
        self.usable: set[str] = set()

    def start(self, words: list[str], folder: Path | None = None) -> Child:
        folder = folder or self.folder
        return self.family.start(self.enclosure.around(words, folder), folder / "log")

    def custody(self, *words: str, folder: Path | None = None) -> int:
        child = self.start(["custody", *words], folder)
        with child.output:
            return child.wait(SWEEP_PATIENCE if words[0] == "sweep" else PATIENCE)

    def probe(self) -> None:
        for option in MODES + EXTRAS:
            if self.custody("run", option, "--", "true") == 0:
                self.usable.add(option)
            else:
                print(f"no run has {option}: it cannot be had here", file=sys.stderr)

    def draw_options(self) -> list[str]:
        mode = random.choice([mode for mode in MODES if mode in self.usable])
        extras = [each for each in EXTRAS if each in self.usable and random.random() < 0.25]
        return [mode, "--grace=200ms", "--linger=50ms", *extras]

    def goes_on(self) -> bool:
        return time.monotonic() < self.deadline and len(self.faults) < MAX_FAULTS

    @contextlib.contextmanager
    def noting(self, what: str, log: Path | None = None) -> Iterator[None]:
        """Turns a failure into a fault of the soak, which goes on."""
        try:
            yield
        except Exception as failure:
            if self.family.is_ending:
                return
            self.faults.append(what)
            said = peek(log)[-1500:] if log else ""
            print(f"FAILED {what}: {failure!r}\n{said}", file=sys.stderr)

    @contextlib.contextmanager
    def one_run(self, kind: str, options: list[str]) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        with self.noting(" ".join([kind, *options]), folder / "log"):
            yield folder
            shutil.rmtree(folder)
        with self.lock:
            self.tally[kind] += 1
