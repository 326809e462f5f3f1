"""Runs a sample that leaves a daemon, on the provider that Inspect finds by its entry point."""

import json
import subprocess
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.tool import bash

lock = Path("lock").absolute()


def daemon_is_alive():
    return subprocess.run(["flock", "-n", lock, "true"]).returncode != 0


@solver
def leave_a_daemon():
    async def solve(state, generate):
        assert "ready" in await bash()(f"sh helper.sh {lock} </dev/null")
        assert daemon_is_alive()
        return state

    return solve


Path("custody.json").write_text(json.dumps({"backend": "local"}))
sample = Sample("go", files={"helper.sh": str(Path(__file__).with_name("leaky_helper.sh"))})
task = inspect_ai.Task([sample], solver=leave_a_daemon(), sandbox=("custody", "custody.json"))
(log,) = inspect_ai.eval(task, "mockllm/model", display="none")
assert log.status == "success", log.error
assert not daemon_is_alive()
assert Path(sys.prefix) in Path(sys.modules["custody.inspect_provider"].__file__).parents
