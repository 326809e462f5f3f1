"""The fixtures and `--custody-leaks`, which pytest finds through an entry point."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from typing import Any, overload

import pytest

from . import Error, Run, Sandbox, agentenv, helper, run, sandbox, stack
from ._blocking import SomeRun
from ._pytest_reports import add_failure
from ._request import Argv, Word

LEAK_STATUS = 121
DEATHS = ("exit", "timeout", "limit", "sandbox_lost")


class Watched:
    """A run of a fixture, and what about it fails a test."""

    def __init__(self, started: Run, name: str, is_held: bool, fail_on_leak: bool) -> None:
        self.run = started
        self.name = name
        self._is_held = is_held
        self._fail_on_leak = fail_on_leak
        self._reported = False

    def take_failure(self) -> str:
        """Gives it once, so that a shared helper's death is blamed on one test."""
        session = self.run._session
        if self._reported or session.in_fork() or self.run.running:
            return ""
        # `wait` would keep an unverified release from being raised at the teardown.
        self.run._waiter.until(session.is_over)
        receipt, status = self.run.receipt, self.run.status
        if not receipt:
            return ""
        if self._fail_on_leak and status == LEAK_STATUS and receipt["exit_code"] != LEAK_STATUS:
            what = "left something behind"
        elif self._is_held and status and receipt["ended_by"] in DEATHS:
            what = "ended while it was in use"
        else:
            return ""
        self._reported = True
        return f"{self.name} {what}\n{self.run.message}".rstrip()

    def allow_death_if_awaited(self) -> None:
        """A test that has waited for the run, or released it, knows how it ended."""
        if self.run._session.verdict_given:
            self._is_held = False

    def output(self) -> str:
        try:
            return self.run.tail()
        except Error:
            return ""


class Runs:
    """Starts runs as the functions of `custody` do, and releases them when the fixture ends."""

    def __init__(self, exits: contextlib.ExitStack) -> None:
        self._exits = exits
        self._watched: list[Watched] = []

    def run(self, argv: Argv, **options: Any) -> Run:
        return self._keep(run(argv, **options), "command", options)

    def helper(self, argv: Argv, **options: Any) -> Run:
        return self._keep(helper(argv, **options), "helper", options)

    def stack(self, file: Word, **options: Any) -> Run:
        return self._keep(stack(file, **options), "stack", options)

    def agentenv(self, bundle: Word, task: str | None = None, **options: Any) -> Run:
        return self._keep(agentenv(bundle, task, **options), "task", options)

    @overload
    def sandbox(self, backend: str, argv: None = None, **options: Any) -> Sandbox: ...
    @overload
    def sandbox(self, backend: str, argv: Argv, **options: Any) -> Run: ...
    def sandbox(self, backend: str, argv: Argv | None = None, **options: Any) -> Run:
        kind = "sandbox" if argv is None else "command"
        return self._keep(sandbox(backend, argv, **options), kind, options)

    def _keep(self, started: SomeRun, kind: str, options: dict[str, Any]) -> SomeRun:
        self._exits.enter_context(started)
        is_held = kind != "command" and not options.get("exec")
        name = f"the {kind} of run {started.id}"
        self._watched.append(Watched(started, name, is_held, bool(options.get("fail_on_leak"))))
        return started

    def _allow_awaited_deaths(self) -> None:
        for watched in self._watched:
            watched.allow_death_if_awaited()

    def _outputs(self) -> list[tuple[str, str]]:
        return [(f"Output of {one.name}", text) for one in self._watched if (text := one.output())]

    def _take_failures(self) -> str:
        return "\n".join(filter(None, (watched.take_failure() for watched in self._watched)))


# Not in pytest's stash, which would keep pytest 6 from starting with this package installed.
active: dict[Runs, pytest.Config] = {}


def provide_runs(config: pytest.Config) -> Iterator[Runs]:
    with contextlib.ExitStack() as exits:
        runs = Runs(exits)
        active[runs] = config
        yield runs
        del active[runs]
        runs._allow_awaited_deaths()
    if failures := runs._take_failures():
        pytest.fail(failures, pytrace=False)


@pytest.fixture
def custody_runs(pytestconfig: pytest.Config) -> Iterator[Runs]:
    """Starts commands and helpers. They are released last first; unverified is an error."""
    yield from provide_runs(pytestconfig)


@pytest.fixture(scope="session")
def custody_session_runs(pytestconfig: pytest.Config) -> Iterator[Runs]:
    """The same as `custody_runs`, for runs that last until the end of the session."""
    yield from provide_runs(pytestconfig)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    fixtures = [runs for runs, config in active.items() if config is item.config]
    for runs in fixtures:
        runs._allow_awaited_deaths()
        if report.when == "call" and (failures := runs._take_failures()):
            add_failure(item, report, failures)
    if report.failed:
        report.sections += [section for runs in fixtures for section in runs._outputs()]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("custody").addoption(
        "--custody-leaks",
        action="store_true",
        help="fail a test that leaves a process running, and end that process",
    )
    parser.addini(
        "custody_keep",
        type="linelist",
        help="globs for the command lines of processes that --custody-leaks leaves alone",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("custody_leaks"):
        # It uses a private part of pytest, which must not break those who do not ask for it.
        from ._pytest_leaks import LeakFinder

        config.pluginmanager.register(LeakFinder(config), "custody-leaks")
