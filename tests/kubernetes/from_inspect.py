"""An evaluation on the mock model, in which each sample has a pod."""

import os
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import sandbox
from script import scripted

NAMES = ("one", "two")


@tool
def look():
    async def execute() -> str:
        """Says what the sample's file holds, and on which host."""
        host = await sandbox().exec(["hostname"])
        return f"{await sandbox().read_file('in/name')} {host.stdout}"

    return execute


Path("custody.yaml").write_text(f"backend: kubernetes\nimage: {os.environ['IMAGE']}\n")
task = inspect_ai.Task(
    [Sample("go", files={"in/name": name}) for name in NAMES],
    solver=[use_tools(look()), generate()],
    sandbox=("custody", "custody.yaml"),
)
log = inspect_ai.eval(task, scripted(("look", {})), display="none")[0]
assert log.status == "success", log.error

said = [m.text.split() for sample in log.samples for m in sample.messages if m.role == "tool"]
names, hosts = zip(*said)
assert names == NAMES and len(set(hosts)) == len(NAMES), said
