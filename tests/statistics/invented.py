"""Gives invented results to the real `custody compare`."""

import json
import subprocess
import tempfile
from pathlib import Path


def result(wall, cpu=None, memory=None, outcome="passed", **metrics):
    usage = {"wall_ms": wall, "cpu_ms": cpu, "peak_memory_bytes": memory}
    return {"outcome": outcome, "usage": usage, "metrics": metrics}


def write(path, trials):
    with path.open("w") as file:
        for name, results in trials.items():
            for repeat, own in enumerate(results, 1):
                line = {"id": name, "repeat": repeat, "digest": "0", "result_version": 1, **own}
                print(json.dumps(line), file=file)


def compare(custody, old, new):
    """Each side maps an id to its results. Returns the JSON, made with a gate at 0%."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "old.jsonl"), Path(folder, "new.jsonl")
        write(paths[0], old)
        write(paths[1], new)
        command = [custody, "compare", "--json", "--fail-on-regression", "0", *paths]
        done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    assert done.returncode in (0, 1), done.stderr
    comparison = json.loads(done.stdout)
    assert (comparison["gate"]["state"] == "failed") == (done.returncode == 1)
    return comparison
