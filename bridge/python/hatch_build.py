"""Puts the executables into the wheel, and its sources into the sdist.

The wheel has custody twice: beside the package, which thus never meets another version, and as the
`custody` command, with no Python in front of it to cost time and change signal dispositions.
Each has custody-static beside it, to put into sandboxes.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ("Makefile", "bridge", "helper", "supervisor", "teardown")
IN_SDIST = "native"
GLIBC_LIBRARIES = re.compile(r"lib(c|dl|pthread)\.so\.\d|ld-linux.*")
OLDEST_MANYLINUX = 17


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


def platform_tag(program: Path) -> str:
    """A manylinux tag names the oldest glibc that can load the program by itself."""
    machine = sysconfig.get_platform().partition("-")[2]
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(program)]
    headers = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    libraries = re.findall(r"\(NEEDED\).*\[(.+)\]", headers)
    minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", headers)]
    if not minors or not all(map(GLIBC_LIBRARIES.fullmatch, libraries)):
        return f"linux_{machine}"
    if "GLIBC_ABI_DT_RELR" in headers:
        minors.append(36)
    return f"manylinux_2_{max(OLDEST_MANYLINUX, *minors)}_{machine}"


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
            self.add_sources(build_data)
        else:
            self.add_programs(build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def sources(self) -> Path:
        unpacked = Path(self.root, IN_SDIST)
        return unpacked if unpacked.is_dir() else Path(self.root).parents[1]

    def add_sources(self, build_data: dict[str, Any]) -> None:
        # The Python package is at the top of the sdist already.
        top, package = self.sources(), Path(self.root)
        for path in (path for name in SOURCES for path in (top / name, *(top / name).rglob("*"))):
            is_wanted = package not in path.parents or path.name == "python.mk"
            if is_wanted and path.is_file() and "__pycache__" not in path.parts:
                build_data["force_include"][str(path)] = f"{IN_SDIST}/{path.relative_to(top)}"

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

        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag(build / 'custody')}")
