import asyncio
from pathlib import Path

import custody
import custody.aio
import pytest
from support import Living

SERVICES = "services: {a: {command: [box-helper]}, b: {command: [box-helper], after: a}}"


def daemons_of(stack):
    return [Living(stack.handshake[name]["daemon"]) for name in "ab"]


def test_a_stack_is_held_and_released():
    Path("s.yaml").write_text(SERVICES)
    with custody.stack(Path("s.yaml")) as stack:
        daemons = daemons_of(stack)
    assert all(daemon.is_gone() for daemon in daemons)
    assert stack.receipt["release"]["verified"]


def test_a_stack_is_held_under_asyncio():
    async def hold():
        async with custody.aio.stack("s.yaml") as stack:
            return daemons_of(stack)

    Path("s.yaml").write_text(SERVICES)
    assert all(daemon.is_gone() for daemon in asyncio.run(hold()))


def test_a_mistake_in_the_file_has_its_line(custody_runs):
    Path("s.yaml").write_text("services:\n  a:\n    comand: x\n")
    with pytest.raises(custody.Error, match="s.yaml:3: unknown key 'comand'"):
        custody_runs.stack("s.yaml")
