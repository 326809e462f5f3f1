"""Finds and ends the processes that inherited a tag.

The tag is a random soft limit, too high to be reached. A process keeps it when it daemonises or
clears its environment. Making pytest a subreaper would find them too, but would give the tests
children and zombies that they did not start.
"""

from __future__ import annotations

import contextlib
import os
import resource
import secrets
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

# The executable has its own tags in RLIMIT_LOCKS, and inside a sandbox in RLIMIT_RSS. Some desktops
# cap RLIMIT_RTTIME.
IS_CAPPED = resource.getrlimit(resource.RLIMIT_RTTIME)[1] != resource.RLIM_INFINITY
LIMIT = resource.RLIMIT_RSS if IS_CAPPED else resource.RLIMIT_RTTIME
MAX_LISTINGS = 8
POLL_SECONDS = 0.02
EXIT_SECONDS = 1
TERM_SECONDS = 5
KILL_SECONDS = 5


class Process(NamedTuple):
    pid: int
    started: int


class Stat(NamedTuple):
    parent: int
    started: int


def new_tag() -> int:
    return (1 << 62) | secrets.randbits(62)


def set_tag(pid: int, tag: int) -> None:
    # A test may have lowered the hard limit, and the process may have gone.
    with contextlib.suppress(OSError, ValueError):
        resource.prlimit(pid, LIMIT, (tag, resource.RLIM_INFINITY))


def read_proc(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def has_tag(pid: int, tag: int) -> bool:
    try:
        return resource.prlimit(pid, LIMIT)[0] == tag
    except ProcessLookupError:
        return False
    except PermissionError:
        return b" %d " % tag in read_proc(pid, "limits")


def living_stat(pid: int) -> Stat | None:
    fields = read_proc(pid, "stat").rpartition(b")")[2].split()
    # A process whose first thread has exited looks like a zombie, but has other threads.
    if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    return Stat(parent=int(fields[1]), started=int(fields[19]))


def is_alive(process: Process) -> bool:
    stat = living_stat(process.pid)
    return stat is not None and stat.started == process.started


def command_line(pid: int) -> list[str]:
    words = read_proc(pid, "cmdline").rstrip(b"\0") or read_proc(pid, "comm").rstrip()
    return words.decode(errors="replace").split("\0")


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def tagged(tag: int) -> set[Process]:
    found = set()
    seen = {os.getpid()}
    # A process may fork and exit between the listing and the look at it.
    for _ in range(MAX_LISTINGS):
        fresh = all_pids() - seen
        if not fresh:
            break
        seen |= fresh
        for pid in fresh:
            # The second look proves that the start time is that of a tagged process.
            if has_tag(pid, tag) and (stat := living_stat(pid)) and has_tag(pid, tag):
                found.add(Process(pid, stat.started))
    return found


def with_descendants(roots: set[Process]) -> set[Process]:
    """Adds those that have set their own limits, as `su` does."""
    if not roots:
        return set()
    children: dict[int, list[Process]] = {}
    for pid in all_pids():
        if stat := living_stat(pid):
            children.setdefault(stat.parent, []).append(Process(pid, stat.started))
    found = set(roots)
    pending = list(roots)
    while pending:
        parent = pending.pop()
        if is_alive(parent):
            below = children.pop(parent.pid, [])
            found.update(below)
            pending += below
    return found


def send(process: Process, number: int) -> None:
    """Not every Python has pidfd_open, which rules out a reused pid."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as exits:
        try:
            descriptor = os.pidfd_open(process.pid)
        except (AttributeError, OSError):
            if is_alive(process):
                os.kill(process.pid, number)
            return
        exits.callback(os.close, descriptor)
        if is_alive(process):
            signal.pidfd_send_signal(descriptor, number)


def wait_until_none(find: Callable[[], set[Process]], seconds: float) -> set[Process]:
    deadline = time.monotonic() + seconds
    while (found := find()) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return found


def end(find: Callable[[], set[Process]]) -> set[Process]:
    """Ends all that `find` gives, also what they start meanwhile. Returns the survivors."""
    known = find()

    def living() -> set[Process]:
        known.update(find())
        known.intersection_update([process for process in known if is_alive(process)])
        return set(known)

    def kill() -> set[Process]:
        found = living()
        for process in found:
            send(process, signal.SIGKILL)
        return found

    for process in known:
        send(process, signal.SIGTERM)
        send(process, signal.SIGCONT)
    wait_until_none(living, TERM_SECONDS)
    return wait_until_none(kill, KILL_SECONDS)
