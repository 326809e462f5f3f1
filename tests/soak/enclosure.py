"""A cgroup of the soak's own in each hierarchy, which bounds it and tells its leavings apart."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from system import peek

MEMORY_BYTES = 512 << 20
MAX_PROCESSES = 4000
CONTROLLERS = {"", "memory", "pids", "cpu", "cpuacct", "cpuset"}  # "" is version 2
ROOT = Path("/sys/fs/cgroup")


def own_cgroups() -> list[Path]:
    found = []
    for line in peek("/proc/self/cgroup").splitlines():
        _, names, path = line.split(":", 2)
        mount = names or ("unified" if (ROOT / "unified").exists() else "")
        cgroup = ROOT / mount / path.lstrip("/")
        if CONTROLLERS & set(names.split(",")) and os.access(cgroup / "cgroup.procs", os.W_OK):
            found.append(cgroup)
    return found


def settings(parent: Path) -> dict[str, object]:
    return {
        "memory.limit_in_bytes": MEMORY_BYTES,
        "memory.max": MEMORY_BYTES,
        "pids.max": MAX_PROCESSES,
        "cpuset.cpus": peek(parent / "cpuset.cpus"),
        "cpuset.mems": peek(parent / "cpuset.mems"),
    }


class Enclosure:
    def __init__(self) -> None:
        self.cgroups: list[Path] = []

    def open(self, name: str) -> None:
        for parent in own_cgroups():
            cgroup = parent / name
            cgroup.mkdir()
            self.cgroups.append(cgroup)
            for file, value in settings(parent).items():
                if (cgroup / file).exists():
                    (cgroup / file).write_text(str(value))

    def around(self, words: list[str], folder: Path) -> list[str]:
        """A command that runs `words` inside, in that folder."""
        steps = [f"echo 0 >{shlex.quote(str(each))}/cgroup.procs" for each in self.cgroups]
        script = " && ".join([*steps, 'cd "$0"', 'exec "$@"'])
        return ["sh", "-c", script, str(folder), *words]

    def times_full(self) -> int | None:
        """How often memory had to be reclaimed at the limit. None if there is no limit."""
        for cgroup in self.cgroups:
            text = peek(cgroup / "memory.failcnt") or peek(cgroup / "memory.events")
            if found := re.search(r"^(?:max )?(\d+)$", text, re.MULTILINE):
                return int(found[1])
        return None

    def below(self) -> list[str]:
        """The cgroups that were made inside, the deepest first."""
        walks = (os.walk(cgroup, topdown=False) for cgroup in self.cgroups)
        return [f"{above}/{name}" for walk in walks for above, names, _ in walk for name in names]

    def close(self) -> None:
        for cgroup in [*self.below(), *self.cgroups]:
            os.rmdir(cgroup)
