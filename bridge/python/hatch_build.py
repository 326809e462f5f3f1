"""Puts the executables into the wheel, and its sources into the sdist.

The wheel has custody twice: beside the package, which thus never meets another version, and as the
`custody` command, with no Python in front of it to cost time and change signal dispositions.
Each has custody-static beside it, to put into sandboxes.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ("Makefile", "bridge", "helper", "supervisor", "teardown")
IN_SDIST = "native"


def compile_programs(sources: Path, build: Path) -> Path:
    # A make that started pip would otherwise pass on its own variables and jobserver.
    environment = {**os.environ, "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}"}
    command = ["make", "--silent", f"BUILD={build}", "programs"]
    if subprocess.run(command, cwd=sources, env=environment).returncode != 0:
        raise RuntimeError(
            "cannot build custody, which needs a C compiler and the headers of libcurl, jsmn, "
            "libcap and libyaml (on Debian: gcc libc6-dev libcurl4-openssl-dev libjsmn-dev "
            "libcap-dev libyaml-dev)"
        )
    return build


def remove_own_bytecode() -> None:
    """Loading this file wrote it into the checkout."""
    cached = Path(importlib.util.cache_from_source(__file__))
    with contextlib.suppress(OSError):
        cached.unlink()
        cached.parent.rmdir()


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        remove_own_bytecode()
        self.scratch = tempfile.TemporaryDirectory(prefix="custody-wheel-")
        if self.target_name == "sdist":
            for name in SOURCES:
                build_data["force_include"][str(self.sources() / name)] = f"{IN_SDIST}/{name}"
        else:
            self.add_programs(build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def sources(self) -> Path:
        unpacked = Path(self.root, IN_SDIST)
        return unpacked if unpacked.is_dir() else Path(self.root).parents[1]

    def add_programs(self, build_data: dict[str, Any]) -> None:
        scratch = Path(self.scratch.name)
        given = os.environ.get("CUSTODY_WHEEL_BUILD")
        build = Path(given) if given else compile_programs(self.sources(), scratch / "build")
        for program in (build / "custody", build / "custody-static"):
            if program.exists():
                stripped = shutil.copy(program, scratch)
                subprocess.run(["strip", stripped], check=True)
                build_data["shared_scripts"][stripped] = program.name
                build_data["force_include"][stripped] = f"custody/bin/{program.name}"

        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
