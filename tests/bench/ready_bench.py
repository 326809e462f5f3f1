"""how soon --ready notices a server, and what the wait for one costs"""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import Bench, cpu_nanoseconds

ROUNDS = 40
SETTLE_SECONDS = 3
WATCH_SECONDS = 5
# Takes a delay, a port, and a file for the time of its listen(). It answers any request.
SERVER = """
import socket, sys, time
server = socket.socket()
server.bind(("127.0.0.1", int(sys.argv[2])))
time.sleep(float(sys.argv[1]))
began = time.time_ns()
server.listen()
open(sys.argv[3], "w").write(str(began))
while True:
    with server.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.0 204 No Content\\r\\n\\r\\n")
"""
PORT_CHECKS = ("listen", "port={PORT}", "url=http://127.0.0.1:{PORT}/")


def command(bench: Bench, check: str, delay: float, note: Path) -> list[str]:
    options = ["--free-port", "PORT", "--ready", check, "--exec", "date +%s%N"]
    server = [sys.executable, "-c", SERVER, str(delay), "{PORT}", str(note)]
    return [bench.custody, "helper", *options, "--", *server]


def latency_ms(bench: Bench, check: str, note: Path) -> float:
    """The delay varies, so that listen() falls anywhere between two looks."""
    started = subprocess.check_output(command(bench, check, random.uniform(0.1, 0.2), note))
    return (int(started) - int(note.read_text())) / 1e6


def cpu_seconds(pid: int) -> float:
    """With that of the children that it has reaped, which make a check's attempts."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return cpu_nanoseconds(pid) / 1e9 + children


def waiting_percent(bench: Bench, check: str, note: Path) -> float:
    with subprocess.Popen(command(bench, check, 60, note), stderr=subprocess.DEVNULL) as front:
        time.sleep(SETTLE_SECONDS)
        keeper = int(Path(f"/proc/{front.pid}/task/{front.pid}/children").read_text())
        before = cpu_seconds(front.pid) + cpu_seconds(keeper)
        time.sleep(WATCH_SECONDS)
        used = cpu_seconds(front.pid) + cpu_seconds(keeper) - before
        front.terminate()
    return used / WATCH_SECONDS * 100


def run(bench: Bench) -> None:
    note = Path(os.environ["CUSTODY_STATE_DIR"], "listened")
    for check in PORT_CHECKS:
        median = statistics.median(latency_ms(bench, check, note) for _ in range(ROUNDS))
        bench.report(f"{check.partition('=')[0]}: from listen() to --exec", median, "ms", 20)
    for check in (*PORT_CHECKS, "cmd=false"):
        percent = waiting_percent(bench, check, note)
        bench.report(f"{check.partition('=')[0]}: while waiting", percent, "% of a CPU", 2)
