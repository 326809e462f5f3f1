"""One `custody run --docker`, and the ways to end it."""

import contextlib
import functools
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys

import engine
from client import TIMEOUT

CUSTODY = str(engine.WORK / "custody")
HOME = engine.WORK / "home"
RECEIPT = HOME / "receipt.json"
# How the run ends, and how often.
ENDINGS = {
    "exit": 3,
    "failure": 1,
    "timeout": 1,
    "SIGTERM": 1,
    "SIGHUP": 1,
    "stop": 1,
    "owner": 1,
    "command killed": 1,
    "front killed": 1,
    "keeper killed": 1,
    "both killed": 5,
}


def send(pidfd, number):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, number)


def wait_dead(pidfd):
    if not select.select([pidfd], [], [], TIMEOUT)[0]:
        raise TimeoutError("custody did not end")


class Run:
    """Also a Client, whose calls the run's command carries out."""

    def __init__(self, privileged, ending):
        self.ending = ending
        self.stack = contextlib.ExitStack()
        self.pidfds = {}
        self.request = functools.partial(self.ask, "request")
        self.command = functools.partial(self.ask, "command")
        self.user = {"user": engine.USER, "group": engine.USER}
        self.user = {} if privileged else {**self.user, "extra_groups": [engine.SOCKET_GROUP]}
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir()
        if not privileged:
            os.chown(HOME, engine.USER, engine.USER)

    def spawn(self, argv, variables=(), stdout=None):
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(HOME), **dict(variables)}
        with open(HOME / "messages", "a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout or log, "stderr": log}
            process = subprocess.Popen(
                argv, env=environment, start_new_session=True, **streams, **self.user
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def custody(self, *arguments):
        process = self.spawn([CUSTODY, *arguments], stdout=subprocess.PIPE)
        return process.communicate(timeout=TIMEOUT)[0], process.returncode

    def track(self, role, pid):
        self.pidfds[role] = os.pidfd_open(pid)
        self.stack.callback(os.close, self.pidfds[role])
        self.stack.callback(send, self.pidfds[role], signal.SIGKILL)

    def start(self, options, variables):
        listener = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(HOME / "control"))
        os.chmod(HOME / "control", 0o666)
        listener.listen()
        argv = [sys.executable, "-IS", str(engine.WORK / "client.py"), str(HOME / "control")]
        if self.ending == "owner":
            self.track("owner", pid := self.spawn(["sleep", "3600"]).pid)
            options = [*options, "--owner", str(pid)]
        if self.ending == "timeout":
            # The steps cannot be timed, so those that are late are taken in the grace period.
            options = [*options, "--timeout", "1s", "--grace", "10m"]
            argv = ["sh", "-c", 'trap "" TERM; exec "$@"', "sh", *argv]
        options = ["--docker", "--receipt", str(RECEIPT), *options]
        self.front = self.spawn([CUSTODY, "run", *options, "--", *argv], variables)
        self.track("front", self.front.pid)
        if listener not in select.select([listener, self.pidfds["front"]], [], [], TIMEOUT)[0]:
            raise RuntimeError("the command did not start")
        self.control = self.stack.enter_context(listener.accept()[0])
        self.control.settimeout(2 * TIMEOUT)
        self.replies = self.stack.enter_context(self.control.makefile())
        peer = self.control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.track("command", struct.unpack("3i", peer)[0])
        (entry,) = json.loads(self.custody("ps", "--json")[0])
        self.id = entry["run"]
        self.track("keeper", entry["keeper_pid"])

    def tell(self, name, *arguments, **options):
        self.control.sendall(json.dumps([name, arguments, options]).encode() + b"\n")

    def ask(self, name, *arguments, **options):
        self.tell(name, *arguments, **options)
        return json.loads(self.replies.readline())

    def await_timeout(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.front.wait(1)

    def end(self):
        """Starts the ending, and does not wait for the release."""
        if self.ending in ("exit", "failure", "timeout"):
            self.tell("exit", int(self.ending == "failure"))
        elif self.ending.startswith("SIG"):
            send(self.pidfds["front"], signal.Signals[self.ending])
        elif self.ending == "stop":
            self.spawn([CUSTODY, "stop", self.id])
        elif self.ending == "both killed":
            for number in (signal.SIGSTOP, signal.SIGKILL):
                send(self.pidfds["keeper"], number)
                send(self.pidfds["front"], number)
        else:
            send(self.pidfds[self.ending.split()[0]], signal.SIGKILL)

    def wait(self):
        wait_dead(self.pidfds["front"])
        wait_dead(self.pidfds["keeper"])
        return self.front.wait()

    def sweep(self):
        return self.spawn([CUSTODY, "sweep"])

    def release(self):
        return json.loads(RECEIPT.read_text())["release"]

    def messages(self):
        return (HOME / "messages").read_text(errors="replace")

    def close(self):
        with self.stack:
            for pidfd in self.pidfds.values():
                send(pidfd, signal.SIGKILL)
                wait_dead(pidfd)
            # A run that was cut short has a cgroup and a folder to remove.
            if self.pidfds and not RECEIPT.exists():
                self.custody("sweep")
