"""`pytest --custody-leaks`: decides which processes are a test's, and reports those it left."""

from __future__ import annotations

import contextlib
import fnmatch
import inspect
import multiprocessing
import os
import resource
import shlex
import sys
import threading
from collections.abc import Generator
from concurrent.futures import ProcessPoolExecutor
from types import CodeType, FrameType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from . import Error, _tagged, run
from ._pytest_reports import add_failure
from ._tagged import Process

MAX_SHOWN = 10
SPAWN_EVENTS = frozenset(
    ("subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system")
)
# Python starts these on first use, and shares them until it exits.
PYTHON_SERVICES = ("multiprocessing.resource_tracker", "multiprocessing.forkserver")


class WideFixture:
    """A fixture that outlives a test, and may start processes while one is running."""

    def __init__(self, value: object) -> None:
        function = getattr(value, "func", value) if callable(value) else None
        self.code = function.__code__ if inspect.isfunction(function) else None
        self.instance = value.__self__ if inspect.ismethod(value) else value

    def is_running(self, code: CodeType, instance: object) -> bool:
        return code is self.code or (instance is not None and instance is self.instance)

    def has_worker(self, pid: int) -> bool:
        """A pool adds workers on demand, and only its `fork` method has an audit event."""
        is_pool = isinstance(self.instance, ProcessPoolExecutor)
        return is_pool and pid in (getattr(self.instance, "_processes", None) or ())


def instance_of(frame: FrameType) -> object:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None


def is_python_service(process: Process) -> bool:
    stat = _tagged.living_stat(process.pid)
    line = " ".join(_tagged.command_line(process.pid))
    is_child = stat is not None and stat.parent == os.getpid()
    return is_child and any(f"from {name} import main" in line for name in PYTHON_SERVICES)


def forkserver_pid() -> int | None:
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return getattr(server, "_forkserver_pid", None)


def masked(argv: list[str]) -> str:
    """A receipt has the arguments with their secrets masked."""
    try:
        with run(["true", *argv]) as masker:
            return shlex.join(masker.wait()["argv"][1:])
    except Error as error:
        return f"{argv[0].partition(' ')[0]} (cannot mask its arguments: {error})"


def reap(processes: set[Process]) -> None:
    """A zombie would look alive to the next test."""
    multiprocessing.active_children()
    for process in processes:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(process.pid, os.WNOHANG)


class LeakFinder:
    def __init__(self, config: pytest.Config) -> None:
        self._untagged, hard = resource.getrlimit(_tagged.LIMIT)
        if hard != resource.RLIM_INFINITY:
            raise pytest.UsageError(
                "--custody-leaks cannot tag processes, because both limits that it could use are "
                "capped (make `ulimit -HR` or `ulimit -Hm` unlimited)"
            )
        self._kept: list[str] = config.getini("custody_keep")
        self._host = os.getpid()
        self._tag: int | None = None
        self._fixtures: dict[object, WideFixture] = {}
        self._other_threads: set[threading.Thread] = set()
        self._busy_fixtures: set[object] = set()
        self._leak_report: pytest.TestReport | None = None
        sys.addaudithook(self._on_audit)

    def _retag(self, for_fixture: bool = False) -> None:
        tag = None if for_fixture or self._busy_fixtures else self._tag
        for pid in filter(None, (os.getpid(), forkserver_pid())):
            _tagged.set_tag(pid, self._untagged if tag is None else tag)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in SPAWN_EVENTS and self._tag and os.getpid() == self._host:
            self._retag(for_fixture=self._is_called_by_fixture())

    def _is_called_by_fixture(self) -> bool:
        fixtures = list(self._fixtures.values())
        if threading.current_thread() in self._other_threads:
            return True
        frame = inspect.currentframe()
        # Above the test are pytest's own objects, which fixtures such as `pytestconfig` give.
        while frame and not frame.f_globals.get("__name__", "").startswith("pluggy."):
            instance = instance_of(frame)
            if any(fixture.is_running(frame.f_code, instance) for fixture in fixtures):
                return True
            frame = frame.f_back
        return False

    def _enter_fixture(self, fixturedef: object) -> None:
        self._busy_fixtures.add(fixturedef)
        self._retag()

    def _leave_fixture(self, fixturedef: object) -> None:
        self._busy_fixtures.discard(fixturedef)
        self._retag()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, Any, None]:
        if request.scope == "function":
            yield
            return
        before = set(threading.enumerate())
        self._enter_fixture(fixturedef)
        outcome = yield
        self._leave_fixture(fixturedef)
        value = None if outcome.excinfo else outcome.get_result()
        self._fixtures[fixturedef] = WideFixture(value)
        self._other_threads |= set(threading.enumerate()) - before
        # The last finalizer to be added is the first to run.
        request.addfinalizer(lambda: self._enter_fixture(fixturedef))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if self._fixtures.pop(fixturedef, None):
            self._leave_fixture(fixturedef)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        self._host = os.getpid()
        self._other_threads = set(threading.enumerate()) - {threading.current_thread()}
        self._tag = _tagged.new_tag()
        self._retag()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.when == "teardown" and (leaks := self._end_leaks()):
            self._leak_report = None if report.failed else report
            add_failure(item, report, leaks)

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        """Holds the reports back, so that a leak fails a test that would have been shown to pass.

        Where another plugin runs the tests, the leak remains an error of the teardown.
        """
        hooks = item.ihook
        runners = item.config.hook.pytest_runtest_protocol.get_hookimpls()
        if sum(not (one.hookwrapper or getattr(one, "wrapper", False)) for one in runners) > 2:
            return None
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        call, teardown = reports[-2:]
        if teardown is self._leak_report and call.when == "call":
            add_failure(item, call, teardown.longreprtext)
            teardown.outcome, teardown.longrepr = "passed", None
        for report in reports:
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_unconfigure(self) -> None:
        """A test that was interrupted has had no report."""
        if leaks := self._end_leaks():
            print(leaks, file=sys.stderr)

    def _is_kept(self, process: Process) -> bool:
        if any(fixture.has_worker(process.pid) for fixture in self._fixtures.values()):
            return True
        line = " ".join(_tagged.command_line(process.pid))
        return any(fnmatch.fnmatchcase(line, pattern) for pattern in self._kept)

    def _find(self, tag: int) -> set[Process]:
        roots = {process for process in _tagged.tagged(tag) if not is_python_service(process)}
        found = _tagged.with_descendants(roots)
        return found - _tagged.with_descendants(set(filter(self._is_kept, found)))

    def _end_leaks(self) -> str:
        tag, self._tag = self._tag, None
        if tag is None:
            return ""
        self._retag()
        # The test may have signalled a process without waiting for it.
        leaks = _tagged.wait_until_none(lambda: self._find(tag), _tagged.EXIT_SECONDS)
        if not leaks:
            return ""
        shown = {leak.pid: _tagged.command_line(leak.pid) for leak in sorted(leaks)[:MAX_SHOWN]}
        survivors = _tagged.end(lambda: self._find(tag))
        reap(leaks)
        lines = [f"left running: {masked(argv)} (pid {pid})" for pid, argv in shown.items()]
        if len(leaks) > MAX_SHOWN:
            lines.append(f"and {len(leaks) - MAX_SHOWN} more")
        if survivors:
            pids = " ".join(str(survivor.pid) for survivor in sorted(survivors))
            lines.append(f"custody could not end them all (try `sudo kill -KILL {pids}`)")
        else:
            lines.append("custody ended what the test left. Stop it in the test or in a fixture.")
        return "\n".join(lines)
