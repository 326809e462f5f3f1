import os
import pickle
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import custody
import pytest
from support import BROKEN, Living, own_children, sh, until, written_receipt


def test_a_helper_is_held_and_all_that_it_left_is_removed():
    with custody.helper(["box-helper"], require="daemon") as helper:
        processes = [Living(helper.pid), Living(helper.handshake["daemon"])]
        assert helper.handshake["token"] == "hunter2-hunter2"
        assert helper.receipt is None
        until(lambda: helper.tail() == "the token is [redacted]\n")
    assert all(process.is_gone() for process in processes)
    assert helper.receipt["run"] == helper.id
    assert helper.receipt["release"]["verified"]
    assert helper.tail() == "the token is [redacted]\n"
    assert helper.release() == helper.receipt


def test_a_server_is_held_and_its_death_is_told():
    argv = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "{PORT}"]
    checks = ["port={PORT}", "log=^Serving"]
    server = custody.helper(argv, free_port="PORT", ready=checks, log=Path("log"))
    with pytest.raises(ConnectionRefusedError) as raised, server:
        address = ("127.0.0.1", server.handshake["port"])
        socket.create_connection(address).close()
        assert server.running and server.message is None
        assert "Serving HTTP" in server.tail()
        server.signal(signal.SIGKILL)
        until(lambda: not server.running)
        socket.create_connection(address)
    assert server.status == 1 and "KILL" in server.message
    assert "Serving HTTP" in raised.value.__notes__[0]
    assert "Serving HTTP" in Path("log").read_text()


def test_a_server_that_daemonises_is_still_running():
    script = sh("(while kill -0 $$; do sleep 0.01; done; echo up; exec sleep 600) &")
    with custody.helper(script, ready="log=^up$") as server:
        assert server.running
    assert not server.running and server.status == 0


def test_the_receipts_type_names_every_key():
    receipt = custody.run(["true"]).wait()
    assert set(receipt) == set(custody.Receipt.__annotations__)
    assert {"docker_engine", *receipt["release"]} == set(custody.receipt.Release.__annotations__)


def test_a_commands_failure_is_a_status_and_no_error():
    run = custody.run(sh("exit 3"))
    assert (run.wait()["exit_code"], run.status, run.handshake) == (3, 3, {})


def test_options_take_pythons_own_types(monkeypatch):
    monkeypatch.setenv("PASSED", "on")
    Path("there").mkdir()
    options = {"cwd": Path("there"), "env": {"SET": 1, "PASSED": None}, "clear_env": True}
    options.update(timeout=timedelta(minutes=5), grace=0.5, tmpdir=False, user=None)
    custody.run(sh('echo "$SET $PASSED $HOME" > seen'), **options).wait()
    assert Path("there/seen").read_text() == "1 on \n"


def test_a_secret_is_masked_and_in_no_argv_or_environment():
    Path("key").write_text("open-sesame-42\n")
    with custody.run(sh("cat key >&2; exec sleep 600"), secrets="open-sesame-42") as run:
        until(lambda: run.tail() == "[redacted]\n")
        (server,) = own_children()
        for part in ("cmdline", "environ"):
            assert b"open-sesame" not in Path(f"/proc/{server}/{part}").read_bytes()


def test_recognised_secrets_are_masked_in_a_stream_unless_exempt():
    env = {"A_TOKEN": "q7Zk2mXv9Lp4Rt8w", "B_TOKEN": "Hn3Bc6Yd1Fs5Gj0e"}
    options = {"env": env, "redact_auto": True, "no_redact": ["B_TOKEN"], "stdout": custody.PIPE}
    with custody.run(sh("echo $A_TOKEN $B_TOKEN"), **options) as run:
        assert run.stdout.read() == b"[redacted] Hn3Bc6Yd1Fs5Gj0e\n"


def test_streams_can_be_taken_and_read_after_the_release():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), custody.PIPE)
    with custody.run(sh("cat; echo done >&2"), **pipes) as run:
        run.stdin.write(b"hello\n")
        run.stdin.close()
        run.wait()
        assert (run.stdout.read(), run.stderr.read()) == (b"hello\n", b"done\n")
    assert run.stdout.closed


def test_a_reader_that_comes_after_the_release_loses_nothing():
    with custody.run(sh("head -c 100000 /dev/zero >&2"), stderr=custody.PIPE) as run:
        run.wait()
        # Longer than custody waits for the reader of a run that was told to end.
        assert not run._waiter.until(run._session.has_no_server, timeout=2)
        assert len(run.stderr.read()) == 100000


def test_streams_can_be_given(capfd):
    Path("in").write_text("hello\n")
    with open("out", "wb") as out:
        custody.run(sh("cat; cat in >&2"), stdin="in", stdout=out, stderr=custody.STDOUT).wait()
    assert Path("out").read_text() == "hello\nhello\n"
    custody.run(["echo", "dropped"]).wait()
    custody.run(["echo", "ours"], stdout=1).wait()
    assert capfd.readouterr().out == "ours\n"


def test_a_kept_descriptor_has_its_number():
    with open("kept", "wb") as kept:
        custody.run(["bash", "-c", f"echo hi >&{kept.fileno()}"], keep_fd=kept.fileno()).wait()
    assert Path("kept").read_text() == "hi\n"


def test_output_that_nobody_reads_does_not_hold_the_release_up():
    with custody.run(["yes"], stdout=custody.PIPE, secrets="masked") as run:
        assert run.stdout.readline() == b"y\n"
    assert run.receipt["release"]["verified"]


def test_a_signal_and_a_wait_that_times_out_start_no_release():
    with custody.helper(["fake-helper", "--say", "{}"]) as helper:
        helper.signal(signal.SIGUSR1)
        until(lambda: Path("events").read_text() == "USR1\n")
        with pytest.raises(TimeoutError):
            helper.wait(timeout=0.01)
        with pytest.raises(ValueError, match="not a signal"):
            helper.signal(0)
    assert helper.receipt["ended_by"] == "stop"


def test_a_second_cancel_cuts_the_grace_short():
    with custody.run(["fake-helper", "--until", "never"], grace="1h") as run:
        until(Path("events").exists)
        run.cancel()
        until(lambda: "TERM" in Path("events").read_text())
        run.cancel()
        assert run.wait()["signal"] == signal.SIGKILL


def test_threads_can_share_a_run():
    with ThreadPoolExecutor() as pool, custody.run(["sleep", "600"]) as run:
        waits = [pool.submit(run.wait) for _ in range(3)]
        assert [run.tail() for _ in range(20)] == [""] * 20
    assert [wait.result() for wait in waits] == [run.receipt] * 3


def test_a_helper_that_does_not_come_up_says_why():
    with pytest.raises(custody.StartError, match="no room") as raised:
        custody.helper(sh("""echo trying >&2; echo '{"error": "no room"}'"""))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (str(error), error.status, error.tail) == (str(raised.value), 122, "trying\n")
    assert error.receipt["handshake"]["status"] == "error"


@pytest.mark.parametrize(
    ("argv", "options", "code", "words"),
    [
        (["./absent"], {}, "start_failed", "absent"),
        (["true"], {"no_such": 1}, "refused", "no-such"),
        (["true"], {"secrets": "s" * (5 << 20)}, "malformed", ""),
    ],
)
def test_a_start_that_fails_leaks_nothing(argv, options, code, words):
    descriptors = os.listdir("/proc/self/fd")
    with pytest.raises(custody.Error) as raised:
        custody.run(argv, stdout=custody.PIPE, **options)
    assert raised.value.code == code
    assert words in str(raised.value)
    assert (os.listdir("/proc/self/fd"), own_children()) == (descriptors, [])


def test_a_string_is_not_an_argv():
    with pytest.raises(TypeError, match="list of words"):
        custody.run("sleep 1")


def test_agentenv_is_given_its_bundle():
    with pytest.raises(custody.Error, match="absent-bundle|agentenv"):
        custody.agentenv(Path("absent-bundle"), "smoke")


def test_an_unverified_release_raises_and_can_be_retried():
    with pytest.raises(custody.UnverifiedError) as raised, custody.run(["true"], **BROKEN) as run:
        pass
    assert raised.value.receipt == run.receipt
    with pytest.raises(custody.UnverifiedError):
        run.retry()
    Path("mended").touch()
    assert run.retry()["release"]["verified"]
    assert run.retry() == run.receipt
    with pytest.raises(custody.Error) as raised:
        custody.retry(run.id)
    assert raised.value.code == "gone"


def test_a_verdict_that_was_handled_is_not_raised_again():
    with custody.run(["true"], **BROKEN) as run, pytest.raises(custody.UnverifiedError):
        run.wait()


def test_an_unverified_release_hides_no_error_in_flight(caplog):
    with pytest.raises(KeyError) as raised, custody.run(["true"], **BROKEN) as run:
        raise KeyError
    assert run.id in raised.value.__notes__[0]
    assert caplog.messages == raised.value.__notes__


def test_a_killed_server_is_an_error_and_its_run_releases_itself():
    with pytest.raises(custody.Error) as raised, custody.run(["sleep", "600"], receipt="r") as run:
        command = Living(run.pid)
        (server,) = own_children()
        os.kill(server, signal.SIGKILL)
    assert raised.value.code == "lost"
    assert written_receipt("r")["release"]["verified"]
    assert command.is_gone()


def test_a_default_socket_timeout_is_not_ours():
    socket.setdefaulttimeout(0)
    try:
        assert custody.run(["true"], secrets=["s" * 1000] * 500).wait()["exit_code"] == 0
    finally:
        socket.setdefaulttimeout(None)
