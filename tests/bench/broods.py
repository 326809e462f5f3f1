"""Trees of sleeping processes, and the time that they take to go."""

import contextlib
import ctypes
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Bench

PR_SET_CHILD_SUBREAPER = 36
SHAPES = ("together", "apart")

Job = subprocess.Popen[bytes]


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def reap_all() -> None:
    """In a process that adopts orphans, this returns when every descendant is gone."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def bubblewrap(bench: Bench) -> list[str]:
    options = ["--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent"]
    return [bench.program("bwrap"), *options, "--"]


def without_lingering(bench: Bench) -> list[str]:
    """The release alone is timed, not the wait that shows a brood to be idle."""
    return [bench.custody, "run", "--linger", "0", "--"]


@contextlib.contextmanager
def held(command: list[str]) -> Iterator[Job]:
    """Starts a command that prints a line when it is ready, and exits when its input ends."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as job:
        if not job.stdout or not job.stdout.readline():
            raise SystemExit(f"{' '.join(command)} did not come up")
        yield job


def brood(bench: Bench, count: int, shape: str) -> list[str]:
    return [str(Path(bench.custody).parent / "tests" / "bench" / "brood"), str(count), shape]


def end_input(job: Job) -> None:
    assert job.stdin
    job.stdin.close()


def check_all_released() -> None:
    if os.listdir(os.environ["CUSTODY_STATE_DIR"]):
        raise SystemExit("a release was not verified")


def ms_to_end(command: list[str], end: Callable[[Job], None]) -> float:
    """Until the last process is reaped, which bubblewrap does not wait for."""
    with adopting_orphans(), held(command) as job:
        began = time.perf_counter()
        end(job)
        job.wait()
        reap_all()
        took = time.perf_counter() - began
    check_all_released()
    return took * 1000
