import asyncio
import signal
from datetime import timedelta
from pathlib import Path

import custody
import custody.aio
from support import sh, until


def test_output_to_a_full_disk_is_no_success():
    with custody.run(["echo", "hi"], stdout="/dev/full", secrets="hunter2") as run:
        run.wait()
    assert run.status == 141


def test_output_to_a_full_disk_is_no_success_under_asyncio():
    async def status():
        async with custody.aio.run(["echo", "hi"], stdout="/dev/full", secrets="hunter2") as run:
            await run.wait()
        return run.status

    assert asyncio.run(status()) == 141


def test_output_that_is_given_up_is_no_success():
    stoppable = sh("trap 'exit 0' TERM; head -c 100000 /dev/zero; touch written; sleep 600 & wait")
    with custody.run(stoppable, stdout=custody.PIPE, secrets="hunter2") as run:
        until(Path("written").exists)
    assert run.receipt["exit_code"] == 0
    assert run.status != 0


def test_signals_and_durations_may_have_their_own_types():
    with custody.run(
        sh("trap 'exit 7' USR2; touch up; while :; do sleep 0.05; done"),
        stop_signal=signal.SIGUSR2,
        pass_signal=[signal.SIGHUP, "USR1"],
        linger=timedelta(seconds=1),
        keep_process=["no-such-daemon"],
    ) as run:
        until(Path("up").exists)
    assert run.receipt["exit_code"] == 7
