"""after how many of the endings each escape is still alive (. is none)"""

import contextlib
import fcntl
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from broods import adopting_orphans, bubblewrap

# How long after a supervisor's end its tree may take to go.
ALLOWANCE_SECONDS = 0.3
CROWD_ALLOWANCE_SECONDS = 1.5
ENDINGS = {
    "the command exits": lambda job: job.stdin.close(),
    "TERM": lambda job: job.terminate(),
    "KILL": lambda job: job.kill(),
    "KILL to the group": lambda job: os.killpg(job.pid, signal.SIGKILL),
}


def supervisors(bench):
    custody = [bench.custody, "run", "--grace", "20ms", "--linger", "20ms", "--contain"]
    as_user = ["--map-root-user"] if os.geteuid() else []
    return {
        "auto": [*custody, "auto", "--"],
        "subreaper": [*custody, "subreaper", "--"],
        "pidns": [*custody, "pidns", "--"],
        "tini": [bench.program("tini"), "-s", "-g", "--"],
        "timeout": [bench.program("timeout"), "--kill-after", "0.02", "60"],
        "unshare": [bench.program("unshare"), *as_user, "--pid", "--kill-child", "--"],
        "bwrap": bubblewrap(bench),
    }


def is_held(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def kill_children():
    """Returns whether none is left. A child's pid is nobody else's until it is reaped."""
    for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def survives(supervisor, escape, end, path):
    """None if the supervisor cannot run here."""
    script = f"mark lock escape {escape} && echo escaped && exec cat"
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*supervisor, "sh", "-c", script],
            cwd=folder,
            env={**os.environ, "PATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as job,
    ):
        lock = Path(folder, "lock")
        state = Path(os.environ["CUSTODY_STATE_DIR"])
        try:
            if not job.stdout.readline() or not is_held(lock):
                return None
            allowance = CROWD_ALLOWANCE_SECONDS if escape == "crowd" else ALLOWANCE_SECONDS
            end(job)
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.wait(allowance)
            return not comes_true(lambda: not is_held(lock), allowance)
        finally:
            # A keeper whose front was killed may still have its cgroup to remove.
            comes_true(lambda: not any(state.iterdir()), 10)
            job.kill()
            job.wait()
            comes_true(kill_children, 30)


def print_row(label, cells):
    print(f"  {label:<12}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


@adopting_orphans()
def run(bench):
    path = f"{Path(bench.custody).parent}/tests/bin:{os.environ['PATH']}"
    escapes = subprocess.check_output(["escape"], env={"PATH": path}, text=True).split()
    columns = supervisors(bench)
    totals = dict.fromkeys(columns, 0)

    print(f"  endings: {', '.join(ENDINGS)}; the first three columns are custody's modes")
    print_row("", columns)
    for escape in escapes:
        cells = []
        for name, supervisor in columns.items():
            results = [survives(supervisor, escape, end, path) for end in ENDINGS.values()]
            left = results.count(True)
            totals[name] = (
                "n/a" if None in results or totals[name] == "n/a" else totals[name] + left
            )
            cells.append("n/a" if None in results else left or ".")
        print_row(escape, cells)
    print_row(f"of {len(escapes) * len(ENDINGS)}", totals.values())
