"""Holds a helper that leaves a daemon, with the installed Python package."""

import subprocess
import sys
from pathlib import Path

import custody


def daemon_is_alive():
    return subprocess.run(["flock", "-n", "lock", "true"]).returncode != 0


assert Path(sys.prefix) in Path(custody.__file__).parents, custody.__file__
argv = ["sh", str(Path(__file__).with_name("leaky_helper.sh")), "lock"]
with custody.helper(argv, require="url", timeout="5m") as helper:
    assert helper.handshake["url"] == "ready"
    assert daemon_is_alive()
assert not daemon_is_alive()
release = helper.receipt["release"]
assert release["verified"], release
assert [found["state"] for found in release["resources"]] == ["removed"], release
