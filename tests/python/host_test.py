"""What becomes of runs when their host is killed, is interrupted, forks or forgets them."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import SILENT_HELPER, Living, docker, until, written_receipt

HOLDS_BOXES_AND_FORKS = """
import asyncio, custody, custody.aio, json, os, sys

async def main(argv):
    owned = {"docker_name": "{box}"}
    runs = [custody.helper(argv, **owned, receipt="0")]
    runs.append(await custody.aio.helper(argv, **owned, receipt="1"))
    fork = os.fork()
    if fork:
        pids = [pid for run in runs for pid in (run.pid, run.handshake["daemon"])]
        print(json.dumps([fork, *pids]))
    sys.stdin.read()
    os._exit(0)

asyncio.run(main(["box-helper", *sys.argv[1:]]))
"""


def test_a_killed_host_leaves_nothing_though_its_fork_lives(host, box):
    process = host(HOLDS_BOXES_AND_FORKS, *box)
    fork, *held = map(Living, json.loads(process.stdout.readline()))
    assert len(docker("ps", "--quiet", "--filter", f"label={box[1]}")) == 2

    process.kill()
    assert all(written_receipt(name)["release"]["verified"] for name in "01")
    assert docker("ps", "--all", "--quiet", "--filter", f"label={box[1]}") == []
    assert all(each.is_gone() for each in held)
    assert not fork.is_gone()


FORK_LEAVES_THE_BLOCK = """
import custody, os, sys

with custody.run(["cat"], stdin=custody.PIPE, stdout=custody.PIPE) as run:
    if os.fork() == 0:
        try:
            run.release()
        except custody.Error as error:
            print(error.code)
        sys.exit()
    os.wait()
    run.tail()
    os.write(run.stdin.fileno(), b"alive\\n")
    print(run.stdout.readline().decode().strip())
    run.signal(signal.SIGHUP)
    print(run.wait()["ended_by"])
"""


def test_a_fork_ends_no_run(host):
    assert host(FORK_LEAVES_THE_BLOCK).stdout.read().split() == ["forked", "alive", "exit"]


INTERRUPTED = """
import asyncio, custody, custody.aio, os, sys

def blocking():
    with custody.helper(sys.argv[2:], receipt="receipt") as helper:
        print("up")
        helper.wait()

async def twin():
    async with custody.aio.helper(sys.argv[2:], receipt="receipt") as helper:
        print("up")
        await helper.wait()

try:
    blocking() if sys.argv[1] == "blocking" else asyncio.run(twin())
except KeyboardInterrupt:
    print("released" if os.path.exists("receipt") else "not yet")
"""


@pytest.mark.parametrize("style", ["blocking", "asyncio"])
@pytest.mark.parametrize("phase", ["start", "hold"])
def test_ctrl_c_releases_before_it_is_raised(host, style, phase):
    if phase == "start":
        process = host(INTERRUPTED, style, *SILENT_HELPER)
        until(Path("events").exists)
    else:
        process = host(INTERRUPTED, style, "fake-helper", "--say", "{}")
        assert process.stdout.readline() == "up\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.read() == "released\n"
    assert Path("events").read_text() == ("TERM\n" if phase == "start" else "eof\n")
    assert written_receipt()["ended_by"] == "stop"


FORGETS = """
import custody
run = custody.run(["sleep", "600"], receipt="receipt")
print(run.pid)
input()
del run
input()
"""


def test_a_run_that_is_collected_is_released(host):
    process = host(FORGETS)
    command = Living(int(process.stdout.readline()))
    print(file=process.stdin, flush=True)
    assert written_receipt()["release"]["verified"]
    assert command.is_gone()
    assert process.poll() is None


HAS_NO_STANDARD_STREAMS = """
import custody, os
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.closerange(0, 3)
with custody.run(["echo", "hi"], stdout=custody.PIPE) as run:
    said = run.stdout.read()
os._exit(0 if said == b"hi\\n" else 1)
"""


def test_a_host_may_close_its_streams_and_ignore_sigchld(host):
    assert host(HAS_NO_STANDARD_STREAMS).wait() == 0
