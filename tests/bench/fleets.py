"""Running containers under a label of the benchmark's own, and the time that they take to go."""

import contextlib
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from broods import check_all_released, end_input, held
from measure import Bench

LIFETIME_SECONDS = 600
STARTS_AT_ONCE = 4


def new_label() -> str:
    return f"custody.bench={uuid.uuid4()}"


def listed(label: str) -> list[str]:
    command = ["docker", "ps", "--all", "--quiet", "--filter", f"label={label}"]
    return subprocess.check_output(command, text=True).split()


def remove(label: str) -> None:
    if ids := listed(label):
        subprocess.check_output(["docker", "rm", "--force", *ids])


@contextlib.contextmanager
def fleet(image: str, label: str, count: int) -> Iterator[None]:
    """With no network, whose removal would add the same wait to whoever asks for it."""
    command = ["docker", "run", "--detach", "--network", "none", "--label", label, image]
    command += ["/busybox", "sleep", str(LIFETIME_SECONDS)]
    try:
        with ThreadPoolExecutor(STARTS_AT_ONCE) as pool:
            list(pool.map(subprocess.check_output, [command] * count))
        assert len(listed(label)) == count
        yield
        assert not listed(label)
    finally:
        remove(label)


def ms_of(*steps: Callable[[], object]) -> float:
    began = time.perf_counter()
    for step in steps:
        step()
    return (time.perf_counter() - began) * 1000


def ms_with_cli(image: str, count: int) -> float:
    """Unlike custody, it does not look again afterwards."""
    label = new_label()
    with fleet(image, label, count):
        return ms_of(partial(remove, label))


def ms_with_custody(bench: Bench, image: str, count: int) -> float:
    """From the command's exit to custody's."""
    label = new_label()
    command = [bench.custody, "run", "--docker-label", label, "--", "sh", "-c", "echo; exec cat"]
    with held(command) as job, fleet(image, label, count):
        took = ms_of(partial(end_input, job), job.wait)
    check_all_released()
    return took
