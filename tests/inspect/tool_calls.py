"""Prints the seconds that 200 calls of bash() take in an evaluation, by provider, as JSON."""

import json
import statistics
import time
from pathlib import Path

import inspect_ai
from image import imported_image
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.tool import bash

CALLS = 200
ROUNDS = 3


@solver
def call_bash():
    async def solve(state, generate):
        tool = bash(timeout=60)
        began = time.perf_counter()
        for number in range(CALLS):
            assert await tool(f"echo {number}") == f"{number}\n"
        state.metadata["seconds"] = time.perf_counter() - began
        return state

    return solve


def seconds(sandbox):
    task = inspect_ai.Task([Sample("go")], solver=call_bash(), sandbox=sandbox)
    (log,) = inspect_ai.eval(task, "mockllm/model", display="none")
    assert log.status == "success", log.error
    return log.samples[0].metadata["seconds"]


with imported_image() as image:
    service = {"image": image, "command": "tail -f /dev/null", "init": True, "x-local": True}
    service.update(network_mode="none", stop_grace_period="1s")
    Path("compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    sandboxes = {"docker": "compose.yaml", "custody": image}
    rounds = [[seconds(sandbox) for sandbox in sandboxes.items()] for _ in range(ROUNDS)]
print(json.dumps(dict(zip(sandboxes, map(statistics.median, zip(*rounds))))))
