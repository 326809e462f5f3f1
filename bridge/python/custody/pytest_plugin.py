"""The `custody_runs` fixture, which pytest finds through an entry point."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, overload

import pytest

from . import Run, Sandbox, agentenv, helper, run, sandbox, stack
from ._request import Argv, Word


class Runs:
    """Starts runs as the functions of `custody` do, and releases them after the test."""

    def __init__(self, exits: contextlib.ExitStack) -> None:
        self._exits = exits

    def run(self, argv: Argv, **options: Any) -> Run:
        return self._exits.enter_context(run(argv, **options))

    def helper(self, argv: Argv, **options: Any) -> Run:
        return self._exits.enter_context(helper(argv, **options))

    def stack(self, file: Word, **options: Any) -> Run:
        return self._exits.enter_context(stack(file, **options))

    def agentenv(self, bundle: Word, task: str | None = None, **options: Any) -> Run:
        return self._exits.enter_context(agentenv(bundle, task, **options))

    @overload
    def sandbox(self, backend: str, argv: None = None, **options: Any) -> Sandbox: ...
    @overload
    def sandbox(self, backend: str, argv: Argv, **options: Any) -> Run: ...
    def sandbox(self, backend: str, argv: Argv | None = None, **options: Any) -> Run:
        return self._exits.enter_context(sandbox(backend, argv, **options))


@pytest.fixture
def custody_runs() -> Iterator[Runs]:
    """Starts commands and helpers. They are released last first; unverified is an error."""
    with contextlib.ExitStack() as exits:
        yield Runs(exits)
