"""The pytest plugin, in a pytest of its own."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import Living, start_time, written_receipt

LEAKY = """
import concurrent.futures, multiprocessing, os, subprocess, time
from pathlib import Path
import pytest

def daemon(name, *words):
    line = f"setsid env -i sh -c 'echo $$; exec {' '.join(words)} >&-' 2>&- <&- &"
    pid = int(subprocess.check_output(line, shell=True))
    Path(f"{name}.pid").write_text(str(pid))
    return pid

def stop(pid):
    os.kill(pid, 0)
    os.kill(pid, 9)

@pytest.fixture(scope="module")
def server():
    pid = daemon("server", "sleep 60")
    yield
    stop(pid)

@pytest.fixture(scope="session")
def factory():
    made = []
    yield lambda: made.append(daemon("made", "sleep 60"))
    stop(*made)

@pytest.fixture(scope="session")
def pool():
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool
        assert pool.submit(abs, -1).result() == 1

@pytest.fixture
def own():
    with subprocess.Popen(["sleep", "60"]) as child:
        yield
        child.kill()

def test_leaks(server):
    daemon("daemon", "sleep 61")
    child = subprocess.Popen(["sh", "-c", "sleep 62; :", "--password=Zq8xk2Lw9vTn"])
    Path("child.pid").write_text(str(child.pid))
    daemon("kept", "sleep 63")

def test_they_are_gone_by_now():
    assert not Path("/proc", Path("child.pid").read_text()).exists()
    stop(int(Path("kept.pid").read_text()))

def test_has_only_its_own_children():
    subprocess.run("true &", shell=True)
    pid = os.spawnlp(os.P_NOWAIT, "false", "false")
    assert os.wait() == (pid, 256)
    pytest.raises(ChildProcessError, os.wait)

def test_uses_fixtures(server, factory, pool, own, custody_session_runs):
    factory()
    pool.submit(abs, -1).result()
    custody_session_runs.helper(["box-helper"])

def test_uses_multiprocessing():
    process = multiprocessing.get_context("forkserver").Process(target=os.getpid)
    process.start()
    process.join()
"""


def outcomes(pytester, *arguments):
    """The text of each test's failure or error."""
    result = pytester.runpytest_subprocess("-vv", "--junitxml=report.xml", *arguments)
    cases = ElementTree.parse("report.xml").iter("testcase")
    return result, {(case.get("name"), bad.tag): bad.text for case in cases for bad in case}


@pytest.mark.parametrize("workers", [[], ["-n2", "--dist=loadfile"]])
def test_a_leak_fails_its_test_and_is_ended(pytester, workers):
    pytester.makepyfile(LEAKY)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        bystander = Living(other.pid)
        result, bad = outcomes(pytester, "--custody-leaks", "-ocustody_keep=sleep 63", *workers)
        assert not bystander.is_gone()
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(["FAILED *::test_leaks - *left running*"])
    text = bad["test_leaks", "failure"]
    assert "left running: sleep 61 (pid" in text
    assert "left running: sleep 62 (pid" in text
    assert "--password=" in text and "Zq8xk2Lw9vTn" not in text
    assert not start_time(Path("daemon.pid").read_text())


INTERRUPTED = """
import subprocess

def test_interrupted():
    subprocess.run("trap '' TERM; sleep 61 & echo $! >pid", shell=True)
    raise KeyboardInterrupt
"""


def test_an_interrupted_test_leaves_nothing(pytester):
    pytester.makepyfile(INTERRUPTED)
    result = pytester.runpytest_subprocess("--custody-leaks")
    result.stderr.fnmatch_lines(["left running: sleep 61 *"])
    assert not start_time(Path("pid").read_text().strip())


USES_THE_FIXTURES = """
import time
import pytest

SERVER = ["sh", "-c", "echo serving $((6 * 7)) >&2; echo {}; exec cat"]

def kill(server):
    server.signal(9)
    while server.running:
        time.sleep(0.01)

@pytest.fixture(scope="session")
def shared(custody_session_runs):
    return custody_session_runs.helper(SERVER)

def test_fails(custody_runs):
    custody_runs.helper(SERVER, receipt="receipt")
    assert False

def test_unverified(custody_runs):
    custody_runs.run(["true"], cleanup="false")

LEAK = "sleep 61 & until grep -qzx 61 /proc/$!/cmdline; do :; done"

def test_command_leaks(custody_runs):
    custody_runs.run(["sh", "-c", LEAK], fail_on_leak=True, linger=0).wait()

def test_helper_leaks(custody_runs):
    custody_runs.helper(["sh", "-c", LEAK + "; echo {}; cat"], fail_on_leak=True, linger=0)

def test_helper_dies(custody_runs):
    kill(custody_runs.helper(SERVER))

def test_death_is_expected(custody_runs):
    server = custody_runs.helper(SERVER)
    kill(server)
    server.wait()
    custody_runs.run(["sh", "-c", "exit 121"], fail_on_leak=True).wait()

def test_shares(shared):
    assert shared.running

def test_shared_helper_dies(shared):
    kill(shared)

def test_is_not_blamed_too(shared):
    pass
"""


def test_the_fixtures_release_and_report(pytester):
    pytester.makepyfile(USES_THE_FIXTURES)
    result, bad = outcomes(pytester)
    result.assert_outcomes(passed=5, failed=4, errors=2)
    result.stdout.fnmatch_lines(["*_ test_fails _*", "*Output of the helper*", "serving 42"])
    assert written_receipt()["ended_by"] == "stop"
    assert "UnverifiedError" in bad["test_unverified", "error"]
    assert "sleep 61" in bad["test_command_leaks", "failure"]
    assert "left something behind" in bad["test_helper_leaks", "error"]
    assert "ended while it was in use" in bad["test_helper_dies", "failure"]
    assert "ended while it was in use" in bad["test_shared_helper_dies", "failure"]
