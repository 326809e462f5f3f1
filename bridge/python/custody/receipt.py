"""The receipt's types. At run time it is plain JSON, so it keeps keys that are not named here.

Later releases may add causes, kinds and scopes, which is why those are `str`.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class Handshake(TypedDict):
    status: str
    fields: dict[str, Any] | None
    error: str | None


class Stderr(TypedDict):
    tail: str | None
    bytes: int | None
    truncated: bool


class MeasuredBy(TypedDict):
    wall: str | None
    cpu: str | None
    peak_memory: str | None


class _Measures(TypedDict, total=False):
    oom_kills: int
    measured_by: MeasuredBy


class Usage(_Measures):
    wall_ms: float | None
    cpu_ms: float | None
    peak_memory_bytes: int | None


class _Detail(TypedDict, total=False):
    detail: str
    # For a process.
    argv: list[str]
    cwd: str | None
    age_ms: int
    ports: list[int]
    # For a container.
    image: str
    container_state: str


class Resource(_Detail):
    kind: str
    id: str | None
    name: str | None
    state: Literal["removed", "remaining", "unknown", "kept"]
    remedy: str | None


class _DockerEngine(TypedDict, total=False):
    docker_engine: str


class Release(_DockerEngine):
    verified: bool
    by: str | None
    reason: str | None
    scope: list[str]
    omitted_processes: int
    resources: list[Resource]


class Failure(TypedDict):
    code: str
    message: str


class _Causes(TypedDict, total=False):
    limit: str | None
    error: Failure | None


class Receipt(_Causes):
    version: int
    run: str
    argv: list[str]
    containment: str | None
    ended_by: str
    exit_code: int | None
    signal: int | None
    handshake: Handshake | None
    stderr: Stderr
    usage: Usage
    release: Release
