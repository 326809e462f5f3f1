import os
import signal
import subprocess
import sys
import uuid

import pytest
from support import docker

DEADLINE_SECONDS = 120


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUSTODY_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.delenv("CUSTODY_PROGRAM", raising=False)
    monkeypatch.delenv("CUSTODY_RUN", raising=False)


@pytest.fixture(autouse=True)
def hangup_works():
    """Under nohup, each command would inherit an ignored HUP."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def deadline():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test took too long"))
    signal.alarm(DEADLINE_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture
def box():
    """The arguments with which box-helper starts a container."""
    made = subprocess.run(["test-image"], stdout=subprocess.PIPE, text=True)
    if made.returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs a Docker engine and busybox-static")
    label = f"custody.test={uuid.uuid4().hex}"
    yield made.stdout.strip(), label
    if left := docker("ps", "--all", "--quiet", "--filter", f"label={label}"):
        docker("rm", "--force", *left)


@pytest.fixture
def host():
    """Starts a Python script as a terminal's shell would: in its own group, with INT working."""
    hosts = []

    def start(script, *arguments):
        prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        argv = [sys.executable, "-u", "-c", prelude + script, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        hosts.append(subprocess.Popen(argv, **pipes, text=True, start_new_session=True))
        return hosts[-1]

    yield start
    for process in hosts:
        with process:
            process.kill()
