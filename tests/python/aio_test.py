import asyncio
import functools
import os
import signal
from pathlib import Path

import custody.aio
import pytest
from support import BROKEN, SILENT_HELPER, Living, own_children, sh, until_async, written_receipt


def in_loop(test):
    @functools.wraps(test)
    def blocking(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return blocking


async def hold(starting, runs):
    async with starting as run:
        runs.append(run)
        await asyncio.Event().wait()


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@in_loop
async def test_many_helpers_at_once_leak_nothing():
    descriptors = os.listdir("/proc/self/fd")
    helpers = await asyncio.gather(*(custody.aio.helper(["box-helper"]) for _ in range(8)))
    daemons = [Living(helper.handshake["daemon"]) for helper in helpers]
    await asyncio.gather(*(helper.release() for helper in helpers))
    assert all(daemon.is_gone() for daemon in daemons)
    assert (os.listdir("/proc/self/fd"), own_children()) == (descriptors, [])


@in_loop
async def test_streams_are_asyncios_and_take_long_lines():
    line = b"x" * (1 << 20) + b"\n"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), custody.PIPE)
    async with custody.aio.run(sh("cat; echo done >&2"), **pipes) as run:
        run.stdin.write(line)
        await run.stdin.drain()
        assert await run.stdout.readline() == line
        run.stdin.close()
        assert await run.stderr.read() == b"done\n"
        assert (await run.wait())["exit_code"] == 0


@in_loop
async def test_tasks_can_share_a_run_and_give_up_waiting():
    async with custody.aio.run(["sleep", "600"]) as run:
        patient, hasty = (asyncio.ensure_future(run.wait()) for _ in range(2))
        assert await asyncio.gather(run.tail(), run.tail()) == ["", ""]
        await cancel(hasty)
        run.signal(signal.SIGHUP)
        assert (await patient)["signal"] == signal.SIGHUP


@in_loop
async def test_cancelling_the_block_releases_first():
    runs = []
    task = asyncio.create_task(hold(custody.aio.helper(["box-helper"]), runs))
    await until_async(lambda: runs)
    daemon = Living(runs[0].handshake["daemon"])
    await cancel(task)
    assert runs[0].receipt["release"]["verified"]
    assert daemon.is_gone()


@in_loop
async def test_cancelling_the_start_releases_first():
    task = asyncio.create_task(hold(custody.aio.helper(SILENT_HELPER, receipt="receipt"), []))
    await until_async(Path("events").exists)
    await cancel(task)
    assert Path("events").read_text() == "TERM\n"
    assert Path("receipt").exists()
    assert written_receipt()["release"]["verified"]


@in_loop
async def test_cancelling_the_release_lets_it_finish():
    helper = await custody.aio.helper(["fake-helper", "--say", "{}", "--until", "USR1"])
    task = asyncio.create_task(helper.__aexit__(None, None, None))
    await until_async(lambda: Path("events").read_text() == "eof\n")
    task.cancel()
    await helper.tail()
    assert not task.done()
    os.kill(helper.pid, signal.SIGUSR1)
    await asyncio.wait([task])
    assert task.cancelled()
    assert helper.receipt["release"]["verified"]


@in_loop
async def test_an_unverified_release_hides_no_cancellation(caplog):
    runs = []
    task = asyncio.create_task(hold(custody.aio.run(["sleep", "600"], **BROKEN), runs))
    await until_async(lambda: runs)
    await cancel(task)
    assert runs[0].id in caplog.text


@in_loop
async def test_errors_are_the_twins():
    with pytest.raises(custody.StartError):
        await custody.aio.helper(["true"], stdout=custody.PIPE)
    with pytest.raises(custody.UnverifiedError):
        async with custody.aio.run(["true"], **BROKEN) as run:
            pass
    Path("mended").touch()
    assert (await run.retry())["release"]["verified"]


@in_loop
async def test_a_servers_death_is_told():
    script = sh("echo on $PORT; exec sleep 600")
    async with custody.aio.helper(script, free_port="PORT", ready="log=^on") as server:
        assert server.running
        assert await server.tail() == f"on {server.handshake['port']}\n"
        waiting = asyncio.ensure_future(server.wait())
        server.signal(signal.SIGKILL)
        await until_async(lambda: not server.running)
        await waiting
    assert server.status == 1 and "KILL" in server.message
