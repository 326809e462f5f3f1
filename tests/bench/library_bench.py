"""libcustody: many helpers held at once, and a start from a large host beside a small one"""

import statistics
import subprocess
import time
from pathlib import Path

HELD = 1000
LARGE_HOST_MIB = 4096
ROUNDS = 500
TARGET_RATIO = 1.2


def host(bench, scenario, number):
    program = Path(bench.custody).parent / "tests" / "hosts" / "host"
    pipe = subprocess.PIPE
    return subprocess.Popen([program, scenario, str(number)], stdin=pipe, stdout=pipe, bufsize=0)


def finish(process):
    process.communicate()
    if process.returncode != 0:
        raise SystemExit("the host failed")


def descendants(pid):
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield child
        yield from descendants(child)


def pss_kib(pid):
    words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
    return int(words[words.index("Pss:") + 1])


def hold_many(bench):
    began = time.monotonic()
    holder = host(bench, "at_once", HELD)
    holder.stdout.readline()
    bench.report(f"bringing {HELD} helpers up", time.monotonic() - began, "s")

    ours = [
        pid for pid in descendants(holder.pid) if Path(f"/proc/{pid}/comm").read_text() != "cat\n"
    ]
    total = sum(map(pss_kib, ours))
    bench.report(f"custody's {len(ours)} processes", total / 1024, "MiB PSS")
    bench.report("for each run", total / HELD, "KiB PSS")
    bench.report("the host", pss_kib(holder.pid) / 1024, "MiB PSS")

    began = time.monotonic()
    finish(holder)
    bench.report("releasing them, all verified", time.monotonic() - began, "s")


def time_start(process):
    process.stdin.write(b".")
    return int(process.stdout.readline()) / 1e6


def compare_hosts(bench):
    hosts = [host(bench, "time_starts", size) for size in (1, LARGE_HOST_MIB)]
    rounds = [[time_start(process) for process in hosts] for _ in range(ROUNDS)]
    for process in hosts:
        finish(process)
    small, large = map(statistics.median, zip(*rounds))
    bench.report("a start from a small host", small, "ms")
    bench.report(f"from one with {LARGE_HOST_MIB} MiB resident", large, "ms")
    bench.report("the large host over the small", large / small, "times", TARGET_RATIO)


def run(bench):
    hold_many(bench)
    compare_hosts(bench)
