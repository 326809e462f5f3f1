"""200 calls of Inspect's bash() tool, against its own Docker provider on a private Docker 28"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
LEAST_TIMES_AS_FAST = 5


def run(bench):
    if os.geteuid() != 0:
        print("  skipped: a private Docker engine takes root")
        return
    build = Path(bench.custody).parent
    tools = build / "tests" / "tools"
    subprocess.check_call(["sh", TESTS / "docker28/fetch.sh", tools / "docker28"])
    with_engine = ["sh", TESTS / "docker28/with_engine.sh", tools / "docker28"]
    argv = [*with_engine, "env", f"DOCKER_CONFIG={tools / 'docker-config'}"]
    argv += [tools / "inspect/bin/python", "-B", TESTS / "inspect/tool_calls.py"]
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PYTHONPATH": str(build / "inspect-site"), "XDG_DATA_HOME": folder}
        said = subprocess.check_output(argv, cwd=folder, env={**os.environ, **variables})
    seconds = json.loads(said.splitlines()[-1])
    bench.report("Inspect's docker provider", seconds["docker"], "s")
    bench.report("the custody provider", seconds["custody"], "s")
    ratio = seconds["docker"] / seconds["custody"]
    bench.report("the custody provider", ratio, "times as fast", at_least=LEAST_TIMES_AS_FAST)
