import asyncio
import errno
import os
import socket
import sys
from pathlib import Path

import custody
import custody.aio
import pytest
from support import Living, docker, own_children, sh, until, until_async

EVERY_BYTE = bytes(range(256)) * 4096
ECHO_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client, _ = server.accept()
client.sendall(client.recv(4))
"""


def has_line(path):
    return Path(path).exists() and Path(path).read_text().endswith("\n")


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


def test_exec_gives_exact_output_and_leaves_nothing_in_the_host():
    Path("sub").mkdir()
    with custody.sandbox("local") as box:
        before = sorted(os.listdir("/proc/self/fd")), own_children()
        done = box.exec(sh("tee /dev/stderr; exit 3"), input=EVERY_BYTE, user=None)
        assert (done.status, done.timed_out, done.truncated) == (3, False, False)
        assert done.stdout == done.stderr == EVERY_BYTE
        assert box.exec(["true"], input=EVERY_BYTE).status == 0
        assert box.exec(["cat"], input="").status == 0
        assert box.exec(["absent"]).status == 127

        done = box.exec(sh("cat; exit 4"), input=EVERY_BYTE, max_output=3)
        assert (done.status, done.stdout, done.truncated) == (4, EVERY_BYTE[:3], True)
        assert not box.exec(["printf", "abc"], max_output=3).truncated
        assert box.exec(sh("echo 1; echo 2 >&2; echo 3"), stderr=custody.STDOUT).stdout == (
            b"1\n2\n3\n"
        )

        box.exec("cd sub; export KEPT=1")
        assert box.exec('echo "${PWD##*/} $KEPT"').stdout == b"sub 1\n"
        assert box.exec(["pwd"], cwd="sub").stdout.endswith(b"/sub\n")
        assert box.exec(["sleep", "300"], timeout=0.05).timed_out
        assert not box.exec(sh("exit 124")).timed_out
        assert box.exec(sh("kill -KILL $$")).status == 137
        assert (sorted(os.listdir("/proc/self/fd")), own_children()) == before


def test_a_variable_reaches_no_command_line_and_a_daemon_holds_nothing_up():
    value = f"value-{os.getpid()}"
    with custody.sandbox("local") as box:
        said = box.exec('echo "$WORD"; cat /proc/[0-9]*/cmdline', env={"WORD": value}).stdout
        assert said.count(value.encode()) == 1
        daemon = Living(int(box.exec(sh("sleep 300 & echo $!")).stdout))
    assert daemon.is_gone()


def test_files_go_both_ways_unmasked_and_fail_as_files_do(tmp_path):
    inside = tmp_path / "inside"
    Path("a:tree").mkdir()
    Path("a:tree/link").symlink_to("file")
    with custody.sandbox("local", secrets="hunter22") as box:
        box.upload("a:tree", inside)
        box.write(inside / "file", EVERY_BYTE)
        box.write(inside / "new/word", "hunter22")
        assert box.read(inside / "link") == EVERY_BYTE
        assert box.read(inside / "new/word", max_size=8) == b"hunter22"
        box.download(inside, "-")
        assert Path("-/link").is_symlink() and Path("-/file").read_bytes() == EVERY_BYTE

        with pytest.raises(FileNotFoundError, match="absent"):
            box.read(inside / "absent")
        with pytest.raises(FileNotFoundError, match="absent"):
            box.upload("absent", inside)
        with pytest.raises(IsADirectoryError):
            box.read(inside)
        with pytest.raises(IsADirectoryError):
            box.write(inside, b"")
        with pytest.raises(OSError) as raised:
            box.read(inside / "file", max_size=10)
        assert raised.value.errno == errno.EFBIG


def test_a_port_is_forwarded():
    with custody.sandbox("local") as box:
        with custody.exec(box.id, [sys.executable, "-c", ECHO_SERVER], stdout=custody.PIPE) as echo:
            port = box.forward(int(echo.stdout.readline()))
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(b"ping")
                assert client.recv(4) == b"ping"
        assert box.running


def test_a_long_shell_text_runs_and_the_shortest_timeout_is_a_timeout():
    text = "\u20ac$x'\n" * 120_000
    with custody.sandbox("local") as box:
        assert box.exec(f"cat <<'END'\n{text}END").stdout == text.encode()
        assert box.exec("").status == 0
        assert box.exec("sleep 300", timeout="1ms").timed_out


def test_a_command_that_cannot_start_says_why():
    with custody.sandbox("local") as box:
        with pytest.raises(custody.StartError, match="/absent") as raised:
            box.exec(["true"], cwd="/absent")
        assert "/absent" in raised.value.receipt["error"]["message"]
        with pytest.raises(custody.StartError, match="/absent"):
            custody.exec(box.id, ["true"], cwd="/absent", user=None).wait()
    with pytest.raises(custody.SandboxLostError):
        box.exec(["true"])


def test_users_and_the_loss_of_a_container(box):
    image, _ = box
    with pytest.raises(custody.StartError, match="nosuchuser"):
        custody.sandbox("docker", ["true"], image=image, user="nosuchuser").wait()
    with custody.sandbox("docker", image=image) as held:
        held.write("/tmp/private", "x")
        held.exec(["chmod", "600", "/tmp/private"])
        assert held.exec(["id", "-u"], user=1234).stdout == b"1234\n"
        with pytest.raises(PermissionError):
            held.read("/tmp/private", user=1234)
        with pytest.raises(custody.StartError, match="nosuchuser"):
            held.exec(["true"], user="nosuchuser")

        with custody.exec(held.id, sh("echo up; exec sleep 300"), stdout=custody.PIPE) as sleeper:
            assert sleeper.stdout.readline() == b"up\n"
            docker("kill", held.handshake["sandbox"])
            with pytest.raises(custody.SandboxLostError):
                sleeper.wait()
        with pytest.raises(custody.SandboxLostError):
            held.read("/tmp/private")
        until(lambda: not held.running)
    assert held.receipt["ended_by"] == "sandbox_lost"


def test_cancelling_ends_the_command_and_the_end_of_the_hold_is_no_failure_of_it():
    async def begin(box, name):
        task = asyncio.ensure_future(box.exec(sh(f"echo $$ >{name}; exec sleep 300")))
        await until_async(lambda: has_line(name))
        return task, Living(int(Path(name).read_text()))

    async def main():
        async with custody.aio.sandbox("local") as box:
            task, command = await begin(box, "cancelled")
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert command.is_gone()
            task, command = await begin(box, "abandoned")
            box.cancel()
            with pytest.raises(custody.SandboxLostError):
                await task

    asyncio.run(main())


def test_fifty_sandboxes_are_busy_at_once(tmp_path):
    async def work(number):
        async with custody.aio.sandbox("local") as box:
            await box.write(tmp_path / f"in{number}", str(number))
            line = f"exec 3<gate; touch at{number}; cat in{number} - <&3"
            return (await box.exec(sh(line))).stdout

    async def main():
        os.mkfifo("gate")
        with open("gate", "r+b", buffering=0):
            workers = asyncio.gather(*map(work, range(50)))
            await until_async(lambda: workers.done() or len(list(Path().glob("at*"))) == 50)
        return await workers

    assert asyncio.run(main()) == [b"%d" % number for number in range(50)]
