"""A run whose input is given and whose output is collected while it is waited for."""

from __future__ import annotations

import contextlib
import io
import os
import select
import signal
from typing import Any

from ._request import Argv
from ._session import Session
from ._streams import PIPE

# As much as a pipe can hold, so that one read empties it.
CHUNK = 1 << 20


class Output:
    """The start of a stream. The rest is read and dropped, so that its writer is not held up."""

    def __init__(self, limit: int | None) -> None:
        self.kept = io.BytesIO()
        self.truncated = False
        self._limit = limit

    def add(self, data: bytes) -> None:
        room = len(data) if self._limit is None else self._limit - self.kept.tell()
        self.kept.write(data[:room])
        self.truncated |= len(data) > room


def write_without_sigpipe(descriptor: int, data: memoryview) -> int:
    """A host may have given SIGPIPE its default action back."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
    try:
        return os.write(descriptor, data)
    finally:
        signal.sigtimedwait([signal.SIGPIPE], 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Capture(Session):
    """One descriptor stands for the socket and the pipes, so it is waited for as any session is."""

    @classmethod
    def open(
        cls,
        command: str,
        argv: Argv,
        options: dict[str, Any],
        data: memoryview | None,
        limit: int | None,
    ) -> Capture:
        if limit is not None and limit < 0:
            raise ValueError(f"a limit on output cannot be {limit}")
        streams = {"stdin": None if data is None else PIPE, "stdout": PIPE, "stderr": PIPE}
        given = {name: value for name, value in options.items() if value is not None}
        if data is not None and "stdin" in given:
            raise ValueError("give input or stdin, not both")
        capture = cls.for_start(command, argv, {**streams, **given})
        capture._take_pipes(data or memoryview(b""), limit)
        return capture

    def _take_pipes(self, unsent: memoryview, limit: int | None) -> None:
        self.stdout, self.stderr = Output(limit), Output(limit)
        self._unsent = unsent
        self._pipes = {descriptor: name for name, descriptor in self.taken.items()}
        self.taken = {}
        self._ready = select.epoll()
        self._ready.register(self.descriptor, select.EPOLLIN)
        self.descriptor = self._ready.fileno()
        for descriptor, name in self._pipes.items():
            os.set_blocking(descriptor, False)
            self._ready.register(descriptor, select.EPOLLOUT if name == "stdin" else select.EPOLLIN)

    def exit_patience(self) -> float | None:
        return None

    def receive(self) -> None:
        # In this order, what was written before the server exited has been read by the end. The
        # pipes' own end may never come, since a daemon can hold them.
        super().receive()
        for descriptor, _ in self._ready.poll(0):
            if descriptor in self._pipes:
                with contextlib.suppress(BlockingIOError):
                    self._move(descriptor)

    def _move(self, descriptor: int) -> None:
        name = self._pipes[descriptor]
        if not (self._write(descriptor) if name == "stdin" else self._read(descriptor, name)):
            self._ready.unregister(descriptor)
            del self._pipes[descriptor]
            os.close(descriptor)

    def _write(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[write_without_sigpipe(descriptor, self._unsent) :]
        except BrokenPipeError:
            return False
        return len(self._unsent) > 0

    def _read(self, descriptor: int, name: str) -> bool:
        data = os.read(descriptor, CHUNK)
        (self.stdout if name == "stdout" else self.stderr).add(data)
        # A file that is too large may have no end.
        if self.command == "cp" and self.stdout.truncated:
            self.ask_to_release()
            return False
        return bool(data)

    def close(self) -> None:
        self._ready.close()
        while self._pipes:
            os.close(self._pipes.popitem()[0])
