"""What each method of a held sandbox starts, and what it makes of the outcome. None waits."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Union

from ._capture import Capture
from ._errors import Error
from ._request import Argv, Word, argv_after
from .receipt import Receipt

Duration = Union[float, str, timedelta, None]

MAX_OUTPUT = 16 << 20
MAX_FILE = 256 << 20


@dataclass(frozen=True)
class Completed:
    """A command that has ended in a sandbox."""

    status: int
    stdout: bytes
    stderr: bytes
    timed_out: bool
    truncated: bool
    receipt: Receipt = field(repr=False)


def as_bytes(data: bytes | str) -> memoryview:
    return memoryview(data.encode() if isinstance(data, str) else data).cast("B")


def here(path: Word) -> str:
    """Spelled so that it is taken neither for RUN:PATH nor for a stream."""
    if not os.fspath(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), "")
    return os.path.join(".", os.fsdecode(path))


def inside(run: str, path: Word) -> str:
    return f"{run}:{os.fsdecode(path)}"


def exec(
    run: str,
    command: str | Argv,
    data: bytes | str | None,
    limit: int | None,
    options: dict[str, Any],
) -> Capture:
    if isinstance(command, str):
        command, options = [command], {**options, "shell": True}
    given = None if data is None else as_bytes(data)
    return Capture.open("exec", argv_after(run, command), options, given, limit)


def read(run: str, path: Word, limit: int | None, options: dict[str, Any]) -> Capture:
    return Capture.open("cp", [inside(run, path), "-"], options, None, limit)


def write(run: str, path: Word, data: bytes | str, options: dict[str, Any]) -> Capture:
    return Capture.open("cp", ["-", inside(run, path)], options, as_bytes(data), MAX_OUTPUT)


def upload(run: str, source: Word, destination: Word, options: dict[str, Any]) -> Capture:
    return Capture.open("cp", [here(source), inside(run, destination)], options, None, MAX_OUTPUT)


def download(run: str, source: Word, destination: Word, options: dict[str, Any]) -> Capture:
    return Capture.open("cp", [inside(run, source), here(destination)], options, None, MAX_OUTPUT)


def forward(run: str, port: int) -> Capture:
    return Capture.open("forward", [run, str(port)], {}, None, MAX_OUTPUT)


def completed(call: Capture) -> Completed:
    receipt = call.verdict()
    return Completed(
        status=call.field("released", "status"),
        stdout=call.stdout.kept.getvalue(),
        stderr=call.stderr.kept.getvalue(),
        timed_out=receipt["ended_by"] == "timeout",
        truncated=call.stdout.truncated or call.stderr.truncated,
        receipt=receipt,
    )


def output(call: Capture, path: Word | None = None) -> bytes:
    """What a copy or a forward printed. Its failure is an OSError, if it has an errno."""
    name = None if path is None else os.fspath(path)
    if call.stdout.truncated:
        raise OSError(errno.EFBIG, "larger than max_size (raise that, or use download)", name)
    receipt: Receipt | None = call.field("released", "receipt")
    error = receipt.get("error") if receipt and receipt["ended_by"] != "sandbox_lost" else None
    if receipt and receipt["release"]["verified"] and error and hasattr(errno, error["code"]):
        raise OSError(getattr(errno, error["code"]), error["message"], name)
    if call.verdict()["ended_by"] == "timeout":
        raise TimeoutError(errno.ETIMEDOUT, "the copy timed out", name)
    if status := call.field("released", "status"):
        said = call.field("released", "message").rstrip() or call.tail().rstrip()
        raise Error(said or f"{call.command} exited {status}", "failed")
    return call.stdout.kept.getvalue()
