"""Prints the seconds that 200 calls of bash() take, by provider, as JSON.

One evaluation has a sample for each provider. They take turns, so that both meet the same load.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import inspect_ai
from image import imported_image
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.tool import bash

CALLS = 200
PROVIDERS = ("docker", "custody")
START_SECONDS = 300


@solver
def call_bash(seconds):
    turn, all_up = asyncio.Lock(), asyncio.Barrier(len(PROVIDERS))

    async def solve(state, generate):
        provider, tool = state.input, bash(timeout=60)
        await asyncio.wait_for(all_up.wait(), START_SECONDS)
        for number in range(CALLS):
            async with turn:
                began = time.perf_counter()
                said = await tool(f"echo {number}")
                seconds[provider] += time.perf_counter() - began
            if said != f"{number}\n":
                print(f"  {provider}: `echo {number}` gave {said!r}", file=sys.stderr)
        await all_up.wait()
        return state

    return solve


with imported_image() as image:
    service = {"image": image, "command": "tail -f /dev/null", "init": True, "x-local": True}
    service.update(network_mode="none", stop_grace_period="1s")
    Path("compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    configs = {"docker": "compose.yaml", "custody": image}
    samples = [Sample(name, sandbox=(name, configs[name])) for name in PROVIDERS]
    seconds = dict.fromkeys(PROVIDERS, 0.0)
    task = inspect_ai.Task(samples, solver=call_bash(seconds))
    (log,) = inspect_ai.eval(task, "mockllm/model", display="none")
    assert log.status == "success", log.error.message
print(json.dumps(seconds))
