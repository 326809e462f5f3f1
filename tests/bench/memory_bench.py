"""the memory of an idle run, front and keeper together, with 100 held at once"""

import json
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from idle_bench import COMMAND, SETTLE_SECONDS

RUNS = 100
TARGET_KIB = 600


def pss_kib(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def run(bench):
    for mode in ("run", "helper"):
        with ExitStack() as held:
            pids = []
            for _ in range(RUNS):
                command = [bench.custody, mode, "--", *COMMAND]
                front = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                held.enter_context(front)
                pids += [front.pid, json.loads(front.stdout.readline())["keeper"]]
            time.sleep(SETTLE_SECONDS)
            total = sum(map(pss_kib, pids))
        bench.report(f"custody {mode}", total / RUNS, "KiB of PSS", TARGET_KIB)
