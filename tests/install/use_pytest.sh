#!/bin/bash
# use_pytest.sh PYTHON: its pytest finds the plugin, which fails the test that leaves a daemon, and
# ends that before the next test.
set -euo pipefail
trap 'echo "$0: failed: $BASH_COMMAND" >&2 && cat said >&2' ERR

cp "$(dirname "$0")/leaky_helper.sh" .
cat >daemon_test.py <<'END'
import os

def test_leaks():
    assert os.system("sh leaky_helper.sh lock </dev/null && ! flock -n lock true") == 0

def test_next(custody_runs):
    assert os.system("flock -n lock true") == 0
    assert custody_runs.helper(["sh", "leaky_helper.sh", "lock"]).handshake["url"] == "ready"
END

"$1" -I -B -m pytest --quiet --custody-leaks daemon_test.py >said 2>&1 || [ $? = 1 ]
grep -q '^left running: sleep 600' said
grep -q '^FAILED daemon_test.py::test_leaks' said
grep -q '^1 failed, 1 passed' said
flock -n lock true
