"""how the time for each process, container or journal entry grows at ten times the size"""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from broods import (
    SHAPES,
    adopting_orphans,
    brood,
    check_all_released,
    end_input,
    held,
    ms_to_end,
    reap_all,
    without_lingering,
)
from fleets import ms_of, ms_with_custody
from measure import Bench, interleaved_medians
from relay_bench import busybox_image, has_engine

PROCESSES = 1000
CONTAINERS = 20
ENTRIES = 1000
FACTOR = 10
ROUNDS = 3
TARGET_GROWTH = 1.5


def state_folder() -> Path:
    return Path(os.environ["CUSTODY_STATE_DIR"])


def custody(bench: Bench, *words: str) -> bytes:
    return subprocess.check_output([bench.custody, *words])


def abandon(bench: Bench) -> None:
    """Kills the one run's front and keeper. Both are stopped first, so that neither releases."""
    (entry,) = json.loads(custody(bench, "ps", "--json"))
    pids = (entry["pid"], entry["keeper_pid"])
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, number)
    for pid in pids:
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def ms_to_release(supervisor: list[str], bench: Bench, shape: str, count: int) -> float:
    return ms_to_end([*supervisor, *brood(bench, count, shape)], end_input)


def ms_to_sweep_tree(bench: Bench, count: int) -> float:
    command = [bench.custody, "run", "--contain", "cgroup", "--", *brood(bench, count, "apart")]
    with adopting_orphans(), held(command) as job:
        abandon(bench)
        took = ms_of(partial(custody, bench, "sweep"))
        job.wait()
        reap_all()
    check_all_released()
    return took


def abandoned_entry(bench: Bench) -> tuple[str, str]:
    """The id and the entry of a real run, of which nothing is left."""
    command = [bench.custody, "run", "--contain", "cgroup", "--", *brood(bench, 1, "apart")]
    with adopting_orphans(), held(command) as job:
        abandon(bench)
        (path,) = state_folder().iterdir()
        text = path.read_text()
        custody(bench, "sweep")
        job.wait()
        reap_all()
    return path.stem, text


def ms_with_entries(bench: Bench, model: tuple[str, str], verb: str, count: int) -> float:
    run_id, text = model
    for number in range(count):
        own = f"{number:0{len(run_id)}}"
        path = state_folder() / f"{own}.run"
        path.write_text(text.replace(run_id, own))
        path.chmod(0o600)
    said: list[bytes] = []
    took = ms_of(lambda: said.extend(custody(bench, verb).splitlines()))
    assert len(said) >= count
    shutil.rmtree(state_folder())
    state_folder().mkdir(0o700)
    return took


def compare(
    bench: Bench, label: str, trial: Callable[[int], float], usual: int, rounds: int = ROUNDS
) -> None:
    trials = {f"{label}, {size:,}": partial(trial, size) for size in (usual, FACTOR * usual)}
    medians = interleaved_medians(trials, rounds)
    for name, median in medians.items():
        bench.report(name, median, "ms")
    small, large = medians.values()
    bench.report(f"{label}, growth for each", large / small / FACTOR, "times", TARGET_GROWTH)


def compare_sweeps(bench: Bench) -> None:
    probe = [bench.custody, "run", "--contain", "cgroup", "--", "true"]
    if subprocess.run(probe, stderr=subprocess.DEVNULL).returncode != 0:
        print("  sweep and ps skipped: they need a cgroup")
        return
    compare(bench, "sweep of processes", partial(ms_to_sweep_tree, bench), PROCESSES)
    model = abandoned_entry(bench)
    for verb in ("ps", "sweep"):
        compare(bench, f"{verb} of entries", partial(ms_with_entries, bench, model, verb), ENTRIES)


def run(bench: Bench) -> None:
    for shape in SHAPES:
        release = partial(ms_to_release, without_lingering(bench), bench, shape)
        compare(bench, f"processes {shape}", release, PROCESSES)
    compare_sweeps(bench)
    if has_engine():
        with busybox_image(bench, bench.program("docker")) as image:
            compare(bench, "containers", partial(ms_with_custody, bench, image), CONTAINERS, 1)
