"""However its client ends, a server that the README's entry starts leaves nothing."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
TIMEOUT = 120


def readme_entry() -> str:
    show = [sys.executable, HERE.parent / "docs/pages.py", HERE.parents[1], "show"]
    block = subprocess.check_output([*map(str, show), "README.md", "json"])
    [entry] = json.loads(block)["mcpServers"].values()
    return json.dumps(entry)


def is_readable(fd: int, timeout: float) -> bool:
    return bool(select.select([fd], [], [], timeout)[0])


def kill(pidfd: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)


def container_state(container: str) -> str:
    listing = ["docker", "ps", "--all", "--filter", f"id={container}", "--format", "{{.State}}"]
    return subprocess.check_output(listing, text=True).strip()


class Entry(unittest.TestCase):
    def need(self, is_there: object, what: str) -> None:
        if not is_there:
            (self.fail if os.environ.get("CI") == "true" else self.skipTest)(f"needs {what}")

    def setUp(self) -> None:
        self.need(importlib.util.find_spec("mcp"), "the mcp package")
        image = subprocess.run(["test-image"], stdout=subprocess.PIPE, text=True).stdout.strip()
        self.need(image, "a Docker engine and a static busybox")
        state = tempfile.TemporaryDirectory()
        self.addCleanup(state.cleanup)
        os.environ["CUSTODY_STATE_DIR"] = state.name
        command = [sys.executable, "client.py", readme_entry(), image]
        pipe = subprocess.PIPE
        self.client = subprocess.Popen(command, cwd=HERE, stdin=pipe, stdout=pipe, text=True)
        self.addCleanup(self.client.__exit__, None, None, None)
        self.addCleanup(self.client.kill)

        assert self.client.stdout
        self.assertTrue(is_readable(self.client.stdout.fileno(), TIMEOUT), "no answer")
        server, daemon, self.container = self.client.stdout.readline().split()
        self.addCleanup(subprocess.run, ["docker", "rm", "-f", self.container], capture_output=True)
        self.processes = [os.pidfd_open(int(pid)) for pid in (server, daemon)]
        for process in self.processes:
            self.addCleanup(kill, process)
            self.assertFalse(is_readable(process, 0), "a process has ended too early")
        self.assertEqual(container_state(self.container), "running")

    def assert_nothing_is_left(self) -> None:
        for process in self.processes:
            self.assertTrue(is_readable(process, TIMEOUT), "a process is left")
        # Only a verified release takes the run out of the journal.
        deadline = time.monotonic() + TIMEOUT
        while runs := json.loads(subprocess.check_output(["custody", "ps", "--json"])):
            self.assertLess(time.monotonic(), deadline, runs)
            time.sleep(0.05)
        self.assertEqual(container_state(self.container), "")

    def test_the_client_is_killed(self) -> None:
        self.client.kill()
        self.assert_nothing_is_left()

    def test_the_client_closes_the_session(self) -> None:
        self.client.communicate(timeout=TIMEOUT)
        self.assertEqual(self.client.returncode, 0)
        self.assert_nothing_is_left()


if __name__ == "__main__":
    unittest.main()
