import asyncio

import custody
import custody.aio
import pytest
from support import Living, sh


def test_a_held_sandbox_runs_commands_and_takes_what_they_left():
    with custody.sandbox("local", env={"WORD": "hunter22"}, secrets="hunter22") as box:
        assert box.handshake["run"] == box.id
        line = "sleep 300 >/dev/null 2>&1 & echo $! $WORD"
        with custody.exec(box.id, sh(line), stdout=custody.PIPE) as command:
            pid, word = command.stdout.read().split()
            command.wait()
        daemon = Living(int(pid))
        assert (word, command.status) == (b"[redacted]", 0)
    assert daemon.is_gone()
    assert box.receipt["release"]["verified"]


def test_one_command_in_a_sandbox_with_asyncio():
    async def main():
        async with custody.aio.sandbox("local", sh("exit 3")) as run:
            await run.wait()
        async with custody.aio.sandbox("local") as box:
            command = await custody.aio.exec(box.id, ["sleep", "300"], timeout=0.05)
            await command.wait()
        return run.status, command.status

    assert asyncio.run(main()) == (3, 124)


def test_an_option_that_the_backend_cannot_honour_is_refused():
    with pytest.raises(custody.Error, match="cannot honour --image"):
        custody.sandbox("local", image="alpine")
