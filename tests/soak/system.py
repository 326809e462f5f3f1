"""The observer's hold on the system: its children, and what /proc says of them."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

PATIENCE = 90
# It reads all of /proc several times, and waits there for processes that get no CPU.
SWEEP_PATIENCE = 300
PR_SET_CHILD_SUBREAPER = 36


class Fault(Exception):
    """Something that the soak is there to find."""


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise Fault(fault)


def wait_until(done: Callable[[], object], fault: str, patience: float = PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not done():
        expect(time.monotonic() < deadline, fault)
        time.sleep(0.1)


def peek(path: str | Path) -> str:
    """The file's text, or "" if it cannot be read."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def children_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}").glob("task/*/children")
    try:
        return [int(child) for path in lists for child in peek(path).split()]
    except OSError:
        return []


def is_zombie(pid: int) -> bool:
    return peek(f"/proc/{pid}/stat").rpartition(") ")[2].startswith("Z")


def describe(pid: int) -> str:
    """Enough to tell a process that is stuck from one that gets no CPU."""
    words, place, times = (peek(f"/proc/{pid}/{n}") for n in ("cmdline", "wchan", "schedstat"))
    ran, queued = (int(each) / 1e9 for each in (times.split() or ["0", "0"])[:2])
    return (
        f"{words.split(chr(0))[:2]} is in {place}; it ran {ran:.1f} s and waited {queued:.1f} s "
        f"for a CPU; the load is {peek('/proc/loadavg').strip()}"
    )


def count_descriptors(pid: int) -> int:
    try:
        return len(os.listdir(f"/proc/{pid}/fd"))
    except OSError:
        return 0


def is_locked(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class Child:
    """A process in a session of its own, with pipes for stdin and stdout."""

    def __init__(self, words: list[str], log: Path) -> None:
        their_input, our_input = os.pipe()
        our_output, their_output = os.pipe()
        actions = [
            (os.POSIX_SPAWN_DUP2, their_input, 0),
            (os.POSIX_SPAWN_DUP2, their_output, 1),
            (os.POSIX_SPAWN_OPEN, 2, str(log), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
        ]
        self.pid = os.posix_spawnp(words[0], words, os.environ, file_actions=actions, setsid=True)
        self.pidfd = os.pidfd_open(self.pid)
        os.close(their_input)
        os.close(their_output)
        self.input = os.fdopen(our_input, "wb", buffering=0)
        self.output = os.fdopen(our_output)
        self.status: queue.SimpleQueue[int] = queue.SimpleQueue()

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.pidfd, number)

    def wait(self, patience: float = PATIENCE) -> int:
        """The exit status, or minus the signal."""
        try:
            return self.status.get(timeout=patience)
        except queue.Empty:
            raise Fault(f"custody hung: {describe(self.pid)}") from None
        finally:
            self.input.close()
            os.close(self.pidfd)


class Family:
    """Makes this process a subreaper, so that whatever is left comes to it, and reaps for it."""

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.lock = threading.Lock()
        self.is_ending = False
        self.started: dict[int, Child] = {}
        threading.Thread(target=self.reap, daemon=True).start()

    def start(self, words: list[str], log: Path) -> Child:
        with self.lock:
            expect(not self.is_ending, "the soak is over")
            child = Child(words, log)
            self.started[child.pid] = child
        return child

    def reap(self) -> None:
        while True:
            try:
                ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            except ChildProcessError:
                time.sleep(0.01)
                continue
            assert ended
            with self.lock, contextlib.suppress(ChildProcessError):
                status = os.waitpid(ended.si_pid, 0)[1]
                if child := self.started.pop(ended.si_pid, None):
                    child.status.put(os.waitstatus_to_exitcode(status))

    def kill_all(self) -> bool:
        """Kills one generation, and lets no more start. Returns whether there was none."""
        with self.lock:
            self.is_ending = True
            children = children_of(os.getpid())
            for pid in children:
                os.kill(pid, signal.SIGKILL)
        return not children
