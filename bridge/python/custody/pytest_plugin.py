"""The `custody_runs` fixture, which pytest finds through an entry point."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

from . import Run, agentenv, helper, run, sandbox
from ._request import Argv, Word


class Runs:
    """Starts runs as the functions of `custody` do, and releases them after the test."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack

    def run(self, argv: Argv, **options: Any) -> Run:
        return self._stack.enter_context(run(argv, **options))

    def helper(self, argv: Argv, **options: Any) -> Run:
        return self._stack.enter_context(helper(argv, **options))

    def agentenv(self, bundle: Word, task: str | None = None, **options: Any) -> Run:
        return self._stack.enter_context(agentenv(bundle, task, **options))

    def sandbox(self, backend: str, argv: Argv | None = None, **options: Any) -> Run:
        return self._stack.enter_context(sandbox(backend, argv, **options))


@pytest.fixture
def custody_runs() -> Iterator[Runs]:
    """Starts commands and helpers. They are released last first; unverified is an error."""
    with contextlib.ExitStack() as stack:
        yield Runs(stack)
