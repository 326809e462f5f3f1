"""Looking at the machine without asking custody."""

import asyncio
import json
import subprocess
import time
from pathlib import Path

POLL_SECONDS = 0.01
SILENT_HELPER = ["fake-helper", "--until", "TERM"]
# Its release is unverified until the file `mended` exists.
BROKEN = {"cleanup": "test -e mended"}


def sh(line):
    return ["sh", "-c", line]


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).split()


def start_time(pid):
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else fields[19]


class Living:
    """A process that is alive now. Its pid may be reused later."""

    def __init__(self, pid):
        self.pid = pid
        self.started = start_time(pid)
        assert self.started, f"process {pid} is not alive"

    def is_gone(self):
        return start_time(self.pid) != self.started


def until(condition):
    while not condition():
        time.sleep(POLL_SECONDS)


async def until_async(condition):
    while not condition():
        await asyncio.sleep(POLL_SECONDS)


def written_receipt(name="receipt"):
    until(Path(name).exists)
    return json.loads(Path(name).read_text())


def own_children():
    lists = Path("/proc/self/task").glob("*/children")
    return [int(pid) for children in lists for pid in children.read_text().split()]
