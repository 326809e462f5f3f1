"""The descriptors that the server is started with, and what the request calls them."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import subprocess
from typing import Protocol, Union

PIPE = subprocess.PIPE
DEVNULL = subprocess.DEVNULL
STDOUT = subprocess.STDOUT


class HasFileno(Protocol):
    def fileno(self) -> int: ...


Stream = Union[None, int, str, "os.PathLike[str]", HasFileno]


class Streams(contextlib.ExitStack):
    """Closes the command's ends on the way out. After an error it closes the caller's too."""

    def __init__(self) -> None:
        super().__init__()
        self.named: dict[str, int | str] = {}
        self.passed: list[int] = []
        self.taken: dict[str, int] = {}
        self.read_by_others: set[str] = set()
        self.push(self._close_taken_on_error)

    def add(self, name: str, stream: Stream) -> None:
        if stream is None or stream == DEVNULL:
            return
        if stream == PIPE:
            self._pipe(name)
        elif stream == STDOUT and name == "stderr":
            self.add(name, self.named.get("stdout"))
            self.read_by_others.discard(name)
        elif isinstance(stream, (str, os.PathLike)):
            self.named[name] = os.fspath(stream)
        else:
            self._give(name, stream if isinstance(stream, int) else stream.fileno())

    def _give(self, name: str, descriptor: int) -> None:
        # A copy, since 0 and 1 are the protocol's and a number can be handed over only once.
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
        self.callback(os.close, copy)
        self.passed.append(copy)
        self.named[name] = copy
        if name != "stdin" and not stat.S_ISREG(os.fstat(copy).st_mode):
            self.read_by_others.add(name)

    def _pipe(self, name: str) -> None:
        reading, writing = os.pipe()
        self.taken[name], theirs = (writing, reading) if name == "stdin" else (reading, writing)
        try:
            self._give(name, theirs)
        finally:
            os.close(theirs)

    def _close_taken_on_error(self, kind: object, error: object, traceback: object) -> None:
        if error is not None:
            for descriptor in self.taken.values():
                os.close(descriptor)
