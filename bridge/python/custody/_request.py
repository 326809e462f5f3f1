"""From a caller's arguments to a request. Only the executable knows which options there are."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Union

Word = Union[str, "os.PathLike[str]"]
Argv = Sequence[Word]
OneOrMore = Union[str, Sequence[str], None]


def option_value(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}"
    if isinstance(value, Mapping):
        return [key if item is None else f"{key}={item}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [option_value(item) for item in value]
    raise TypeError(f"an option cannot be a {type(value).__name__}")


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, (str, int)) else list(value)


def checked(argv: Argv) -> Argv:
    if isinstance(argv, (str, bytes)):
        raise TypeError('argv is a list of words; for a shell line, use ["sh", "-c", line]')
    return argv


def start_request(command: str, argv: Argv, options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    named = {name.replace("_", "-"): option_value(value) for name, value in given.items()}
    secrets = as_list(named.pop("secrets", None))
    words = [os.fsdecode(word) for word in checked(argv)]
    return {"op": "start", "command": command, "argv": words, "options": named, "secrets": secrets}


def kept_descriptors(request: Mapping[str, Any]) -> list[int]:
    kept = [int(number) for number in as_list(request["options"].get("keep-fd"))]
    for descriptor in kept:
        # Were it closed, one of our own might take its number and be handed over.
        os.fstat(descriptor)
    return kept


def agentenv_argv(bundle: Word, task: str | None) -> Argv:
    return [bundle] if task is None else [bundle, task]


def argv_after(first: str, argv: Argv | None) -> Argv:
    return [first, *checked(argv or [])]
