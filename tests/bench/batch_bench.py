"""a batch of empty shell commands, beside xargs and GNU parallel, as it grows, and its clock"""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import Bench

JOBS = "2"
TRIALS = 1000
ROUNDS = 5
SIZES = (10_000, 100_000)
TARGET_RATIO = 2.2
TARGET_GROWTH = 1.2
TIMED = ["sleep", "0.01"]
TIMED_RUNS = 40
TARGET_DISAGREEMENT_PERCENT = 5

# As the last trial, it prints the peak memory of its worker, the guard and the batch.
PEAKS = (
    "p=$PPID; for _ in 1 2 3; do grep VmHWM /proc/$p/status; "
    "p=$(awk '/^PPid/ { print $2 }' /proc/$p/status); done"
)


def ms_a_trial(command: list[str], lines: list[str], folder: Path) -> float:
    trials = folder / "trials"
    trials.write_text("".join(line + "\n" for line in lines))
    with trials.open() as source:
        began = time.perf_counter()
        subprocess.run(command, stdin=source, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - began) * 1000 / len(lines)


def batch(bench: Bench, out: str) -> list[str]:
    return [bench.custody, "batch", "--quiet", "--jobs", JOBS, "--out", out, "-"]


def compare(bench: Bench, folder: Path) -> None:
    xargs = [bench.program("xargs"), "-P", JOBS, "-d", "\n", "-n", "1", "/bin/sh", "-c"]
    parallel = [bench.program("env"), "PARALLEL_SHELL=/bin/sh", f"PARALLEL_HOME={folder}"]
    parallel += [bench.program("parallel"), "-j", JOBS]
    rounds: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        ours = batch(bench, tempfile.mkdtemp(dir=folder))
        for label, command in {"xargs": xargs, "parallel": parallel, "custody": ours}.items():
            rounds.setdefault(label, []).append(ms_a_trial(command, [":"] * TRIALS, folder))
    cost = {label: statistics.median(times) for label, times in rounds.items()}
    for label, median in cost.items():
        bench.report(f"{label}, {JOBS} jobs", median, "ms a trial")
    bench.report("custody batch over xargs", cost["custody"] / cost["xargs"], "times", TARGET_RATIO)
    bench.report("custody batch over GNU parallel", cost["custody"] / cost["parallel"], "times", 1)


def times_by_custody(bench: Bench, folder: Path) -> list[float]:
    out = tempfile.mkdtemp(dir=folder)
    options = ["--quiet", "--warmup", "3", "--repeat", str(TIMED_RUNS), "--out", out]
    trial = json.dumps({"command": TIMED})
    subprocess.run([bench.custody, "batch", *options, "-"], input=trial, text=True, check=True)
    lines = Path(out, "results.jsonl").read_text().splitlines()
    return [json.loads(line)["usage"]["wall_ms"] for line in lines]


def times_by_hyperfine(bench: Bench, folder: Path) -> list[float]:
    out = folder / "hyperfine.json"
    options = ["--shell=none", "--warmup=3", f"--runs={TIMED_RUNS}", f"--export-json={out}"]
    command = [bench.program("hyperfine"), *options, " ".join(TIMED)]
    subprocess.run(command, capture_output=True, check=True)
    return [1000 * seconds for seconds in json.loads(out.read_text())["results"][0]["times"]]


def agree(bench: Bench, folder: Path) -> None:
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(ROUNDS):
        ours += times_by_custody(bench, folder)
        theirs += times_by_hyperfine(bench, folder)
    for label, times in {"custody": ours, "hyperfine": theirs}.items():
        bench.report(f"{' '.join(TIMED)}, by {label}", statistics.median(times), "ms")
    off = 100 * abs(statistics.median(ours) / statistics.median(theirs) - 1)
    bench.report("custody's median beside hyperfine's", off, "% off", TARGET_DISAGREEMENT_PERCENT)


def grow(bench: Bench, folder: Path) -> None:
    costs, peaks = [], []
    for size in SIZES:
        out = tempfile.mkdtemp(dir=folder)
        costs.append(ms_a_trial(batch(bench, out), [":"] * (size - 1) + [PEAKS], folder))
        (log,) = Path(out, "logs").iterdir()
        peaks.append(sum(map(int, re.findall(r"\d+", log.read_text()))) / 1024)
        bench.report(f"{size:,} trials", costs[-1], "ms a trial")
        bench.report(f"{size:,} trials, the batch and one slot", peaks[-1], "MiB at peak")
    bench.report("growth of the time a trial", costs[-1] / costs[0], "times", TARGET_GROWTH)
    bench.report("growth of the memory", peaks[-1] / peaks[0], "times", TARGET_GROWTH)


def run(bench: Bench) -> None:
    # Beside the journal, so that the results are on a disk too.
    with tempfile.TemporaryDirectory(dir=Path(os.environ["CUSTODY_STATE_DIR"]).parent) as folder:
        compare(bench, Path(folder))
        agree(bench, Path(folder))
        grow(bench, Path(folder))
