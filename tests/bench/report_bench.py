"""a report in each form, of 10,000 and of 100,000 results with ids, parameters and metrics"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from measure import Bench

SIZES = (10_000, 100_000)
FORMS = ([], ["--json"], ["--csv"], ["--junit"], ["--markdown"], ["--html"])
TARGET_GROWTH = 1.5
TARGET_MIB = 64


def multiply(bench: Bench, folder: Path, size: int) -> None:
    """Copies the results of a real batch, in which one trial of ten fails."""
    batch = [bench.custody, "batch", "--quiet", "--out", str(folder), "-"]
    subprocess.run(batch, input=b"seq 100 >&2; false\n" + b":\n" * 9, stderr=subprocess.DEVNULL)
    path = folder / "results.jsonl"
    real = [json.loads(line) for line in path.read_text().splitlines()]
    with path.open("w") as results:
        for number in range(size):
            own = {
                "id": f"trial[n={number // 10},level={number % 10}]",
                "run": f"{number:016}",
                "position": number,
                "params": {"n": str(number // 10), "level": str(number % 10)},
                "metrics": {"size": number, "score": 1 / (number + 1)},
            }
            print(json.dumps({**real[number % len(real)], **own}), file=results)


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds of CPU time, and MiB at the peak."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run(bench: Bench) -> None:
    each = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            multiply(bench, Path(folder), size)
            seconds, peaks = zip(*(cost([bench.custody, "report", *f, folder]) for f in FORMS))
        each.append(sum(seconds) / size)
        bench.report(f"{size:,} results, the slowest form", max(seconds), "s of CPU")
    bench.report(f"{SIZES[-1]:,} results, the largest form", max(peaks), "MiB at peak", TARGET_MIB)
    bench.report("growth of the time a result", each[-1] / each[0], "times", TARGET_GROWTH)
