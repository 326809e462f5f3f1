"""what the front and the keeper together use while the command does nothing"""

import json
import subprocess
import time
from pathlib import Path

from measure import cpu_nanoseconds

SETTLE_SECONDS = 0.5
WATCH_SECONDS = 5
# Prints the keeper's pid in a line that also serves as a handshake, and holds.
COMMAND = ["sh", "-c", r'echo "{\"keeper\": $PPID}"; exec cat']


def used(pids):
    """CPU milliseconds and wake-ups so far."""
    nanoseconds = wake_ups = 0
    for pid in pids:
        nanoseconds += cpu_nanoseconds(pid)
        for status in Path(f"/proc/{pid}/task").glob("*/status"):
            lines = status.read_text().splitlines()
            wake_ups += sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)
    return nanoseconds / 1e6, wake_ups


def run(bench):
    for mode in ("run", "helper"):
        with subprocess.Popen(
            [bench.custody, mode, "--", *COMMAND], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as front:
            pids = (front.pid, json.loads(front.stdout.readline())["keeper"])
            time.sleep(SETTLE_SECONDS)
            cpu_before, wake_ups_before = used(pids)
            time.sleep(WATCH_SECONDS)
            cpu, wake_ups = used(pids)
        label = f"custody {mode}, over {WATCH_SECONDS} s"
        bench.report(label, cpu - cpu_before, "ms of CPU", 0)
        bench.report(label, wake_ups - wake_ups_before, "wake-ups", 0)
