"""Writes to stdout a root file system with this Python, an environment's libraries, and busybox.

It stands in for the base image and the `pip install` of an environment, so no registry is needed.
Run it with the Python that agentenv is installed for.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from importlib import metadata
from pathlib import Path

STANDARD = Path(sysconfig.get_path("stdlib"))
PACKAGES = Path(sysconfig.get_path("purelib"))
UNNEEDED = {"test", "site-packages", "idlelib", "tkinter", "ensurepip", "lib2to3", "distutils"}


def files_of(name, seen):
    """The files of a distribution and of all that it requires."""
    if name in seen:
        return
    seen.add(name)
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:  # required only on another platform
        return
    yield from (PACKAGES / file for file in distribution.files if file.parts[0] != "..")
    for requirement in distribution.requires or ():
        if "extra ==" not in requirement:
            yield from files_of(re.match(r"[\w.-]+", requirement)[0], seen)


def standard_library():
    for top in STANDARD.iterdir():
        if top.name not in UNNEEDED and not top.name.startswith("config-"):
            yield from (path for path in [top, *top.rglob("*")] if ".opt-" not in path.name)


def libraries_of(programs):
    said = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {Path(os.path.normpath(path)) for path in re.findall(r"(/\S+) \(0x", said)}


def add_link(archive, name, target):
    link = tarfile.TarInfo(name)
    link.type, link.linkname = tarfile.SYMTYPE, str(target)
    archive.addfile(link)


def main():
    python = Path(sys.executable).resolve()
    seen = set()
    files = {python, *standard_library()}
    for name in ("agentenv-framework-protocol", "mcp", "cryptography"):
        files.update(files_of(name, seen))
    files |= libraries_of([python, *(path for path in files if path.suffix == ".so")])

    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", dereference=True) as archive:
        for path in sorted(filter(Path.is_file, files)):
            is_package = path.is_relative_to(PACKAGES)
            archive.add(path, Path("packages", path.relative_to(PACKAGES)) if is_package else path)
        archive.add(shutil.which("busybox"), "bin/sh")
        add_link(archive, "bin/sleep", "sh")
        add_link(archive, "bin/python3", python)


main()
