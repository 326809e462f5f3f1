"""a comparison in each form, of 10,000 and of 100,000 results a side"""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from measure import Bench
from report_bench import cost

SIZES = (10_000, 100_000)
# One repeat takes the most memory, and three give the most intervals to work out.
REPEATS = (1, 3)
FORMS = ([], ["--json"], ["--markdown"], ["--html"])
TARGET_GROWTH = 1.5
TARGET_MIB = 128


def multiply(bench: Bench, folder: Path, size: int, repeats: int) -> None:
    """Copies the result of a real batch, with noise in its times and a metric."""
    batch = [bench.custody, "batch", "--quiet", "--out", str(folder), "-"]
    subprocess.run(batch, input=b":\n", stderr=subprocess.DEVNULL, check=True)
    path = folder / "results.jsonl"
    real = json.loads(path.read_text())
    with path.open("w") as results:
        for number in range(size):
            trial, repeat = divmod(number, repeats)
            wall, cpu, score = (random.lognormvariate(2, 0.03) for _ in range(3))
            own = {
                "id": f"trial {trial}",
                "run": f"{number:016}",
                "position": trial,
                "repeat": repeat + 1,
                "usage": {**real["usage"], "wall_ms": wall, "cpu_ms": cpu},
                "metrics": {"score": score},
            }
            print(json.dumps({**real, **own}), file=results)


def costs(bench: Bench, size: int, repeats: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        sides = [f"{folder}/old", f"{folder}/new"]
        for side in sides:
            multiply(bench, Path(side), size, repeats)
        return [cost([bench.custody, "compare", *form, *sides]) for form in FORMS]


def run(bench: Bench) -> None:
    each = []
    for size in SIZES:
        seconds, peaks = zip(*(one for repeats in REPEATS for one in costs(bench, size, repeats)))
        each.append(sum(seconds) / size)
        bench.report(f"{size:,} results, the slowest form", max(seconds), "s of CPU")
    bench.report(f"{SIZES[-1]:,} results, the largest form", max(peaks), "MiB at peak", TARGET_MIB)
    bench.report("growth of the time a result", each[-1] / each[0], "times", TARGET_GROWTH)
