"""how far a receipt's CPU time and peak memory are from those of a workload whose use is known"""

import json
import subprocess
import tempfile
from pathlib import Path

from measure import Bench

DAEMONS = 4
MEBIBYTES = 128
CPU_MS = 500
TOLERANCE_PERCENT = 5
ROUNDS = 3
# Each daemon detaches, uses its CPU time, and holds its memory until the release kills it. They are
# awaited on a pipe, since polling would use CPU time that is not known.
WORKLOAD = f"""
for _ in $(seq {DAEMONS}); do
    (setsid "$@" sh -c 'echo; exec sleep 600' &)
done | head -n {DAEMONS} >/dev/null
"""
# The label, the receipt's keys for the figure and its method, what each daemon consumes, and the
# true figure. Each has its own workload: giving memory back also takes CPU time that is not known.
FIGURES = (
    ("CPU time", "cpu_ms", "cpu", (0, CPU_MS), DAEMONS * CPU_MS),
    ("peak memory", "peak_memory_bytes", "peak_memory", (MEBIBYTES, 0), DAEMONS * MEBIBYTES << 20),
)


def usage_under(bench: Bench, containment: str, amounts: tuple[int, int]) -> dict:
    daemon = [Path(bench.custody).parent / "tests" / "bin" / "consume", *map(str, amounts)]
    options = ["--quiet", "--contain", containment, "--receipt", "receipt.json"]
    with tempfile.TemporaryDirectory() as folder:
        command = [bench.custody, "run", *options, "--", "sh", "-c", WORKLOAD, "sh", *daemon]
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True)
        return json.loads(Path(folder, "receipt.json").read_text())["usage"]


def run(bench: Bench) -> None:
    for containment in ("auto", "subreaper"):
        for label, key, method_key, amounts, known in FIGURES:
            usages = [usage_under(bench, containment, amounts) for _ in range(ROUNDS)]
            method = usages[0]["measured_by"][method_key]
            worst = max(abs(usage[key] / known - 1) for usage in usages)
            # Without a cgroup, memory that is held so briefly has only a lower bound.
            target = None if method in ("largest_process", "sampled") else TOLERANCE_PERCENT
            bench.report(f"{containment}: {label}, {method}", 100 * worst, "% off", target)
