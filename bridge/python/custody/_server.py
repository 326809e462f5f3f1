"""One `custody serve` process, and the socket to it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._errors import Error

CARRIED = Path(__file__).with_name("bin") / "custody"
ADVICE = "install custody, or set CUSTODY_PROGRAM to its path"
REAP_SECONDS = 5


def find_program() -> str:
    named = os.environ.get("CUSTODY_PROGRAM")
    program = named or (str(CARRIED) if CARRIED.exists() else shutil.which("custody"))
    if not program:
        raise Error(f"cannot find custody at {CARRIED} or on PATH ({ADVICE})", "program")
    return program


def spawn(program: str, channel: socket.socket, passed: Sequence[int]) -> subprocess.Popen[bytes]:
    try:
        # The owner, because a fork of ours would keep the socket open after our death. The
        # session, because Ctrl-C is for the host to act on.
        return subprocess.Popen(
            [program, "serve", "--owner", str(os.getpid())],
            stdin=channel.fileno(),
            stdout=channel.fileno(),
            pass_fds=passed,
            start_new_session=True,
        )
    except OSError as error:
        raise Error(f"cannot execute {program}: {error.strerror} ({ADVICE})", "program") from error


def let_go(channel: socket.socket, host: int) -> None:
    # Unlike close, shutdown acts on every fork's copy, so it is for the host alone.
    if os.getpid() == host:
        with contextlib.suppress(OSError):
            channel.shutdown(socket.SHUT_WR)
    channel.close()


def await_exit(pid: int) -> None:
    """Popen.wait would sleep a millisecond at least. Not every Python has pidfd_open."""
    with contextlib.suppress(AttributeError, OSError):
        descriptor = os.pidfd_open(pid)
        try:
            exited = select.poll()
            exited.register(descriptor, select.POLLIN)
            exited.poll(REAP_SECONDS * 1000)
        finally:
            os.close(descriptor)


class Server:
    def __init__(self, passed: Sequence[int]) -> None:
        self.program = find_program()
        self.host = os.getpid()
        self.channel, theirs = socket.socketpair()
        self._let_go = weakref.finalize(self, let_go, self.channel, self.host)
        self._partial = bytearray()
        with theirs:
            # socket.setdefaulttimeout would make both ends non-blocking.
            theirs.setblocking(True)
            self.channel.setblocking(True)
            self._process = spawn(self.program, theirs, passed)

    def send(self, request: dict[str, Any]) -> None:
        line = json.dumps(request).encode() + b"\n"
        # If the server has gone, reading says so, after whatever it had to report.
        with contextlib.suppress(OSError):
            self.channel.sendall(line, socket.MSG_NOSIGNAL)

    def read_lines(self) -> list[bytes] | None:
        """The whole lines that have come, without waiting. None once the server has exited."""
        try:
            data = self.channel.recv(1 << 16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return []
        except OSError:
            return None
        if not data:
            return None
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [bytes(line) for line in lines]

    def hang_up(self) -> None:
        """The server releases whatever it still has, and exits."""
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._let_go()
        # A process's descriptors close a moment before it can be reaped.
        if self._process.poll() is None:
            await_exit(self._process.pid)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=REAP_SECONDS)
