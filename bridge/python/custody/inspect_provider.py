"""The `custody` sandbox provider of Inspect AI, which loads it through an entry point."""

from __future__ import annotations

import asyncio
import errno
import logging
import os
import posixpath
import shlex
from collections.abc import Awaitable
from typing import ClassVar, Literal, TypeVar, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from . import aio
from ._calls import Completed
from ._errors import Error, SandboxLostError, StartError
from ._inspect_config import Config, build_image, read_config
from ._server import find_program

FILE_TIMEOUT = "10m"
CANNOT_EXECUTE = 126
CANNOT_CHANGE_USER = ("ENOTSUP", "EOPNOTSUPP", "EPERM")

_Result = TypeVar("_Result")


async def cancelled_once(call: Awaitable[_Result]) -> _Result:
    """anyio cancels over and over, and custody stops waiting for a release at the second time."""
    task = asyncio.ensure_future(call)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(task, return_exceptions=True)
        raise


def refuse_null_bytes(*words: str) -> None:
    # Inspect knows this error of Python's by its text, and lets the model try again.
    if any("\0" in word for word in words):
        raise ValueError("embedded null byte")


def exec_result(done: Completed, program: str) -> ExecResult[str]:
    stdout, stderr = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
    if done.timed_out:
        raise SandboxTimeoutError("the command timed out", stdout + stderr, reason="command")
    if done.truncated:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
        raise OutputLimitExceededError(limit, stdout + stderr)
    denied = f"custody: cannot run {program}: Permission denied\n"
    if done.status == CANNOT_EXECUTE and stderr == denied:
        raise PermissionError(errno.EACCES, "Permission denied", program)
    return ExecResult(done.status == 0, done.status, stdout, stderr)


@sandboxenv(name="custody")
class CustodySandboxEnvironment(SandboxEnvironment):
    """One sample's sandbox. `box` is the hold, for what Inspect has no method for."""

    _held: ClassVar[dict[CustodySandboxEnvironment, SandboxEnvironmentConfigType | None]] = {}

    def __init__(self, box: aio.Sandbox) -> None:
        super().__init__()
        self.box = box
        self._folder = ""
        self._loss: SandboxLostError | None = None

    @classmethod
    def config_files(cls) -> list[str]:
        # A Compose file is listed so that it is refused, and not passed over for another image.
        compose = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"]
        return ["custody.yaml", *compose, "Dockerfile"]

    @classmethod
    def default_concurrency(cls) -> int:
        return 2 * len(os.sched_getaffinity(0))

    def default_polling_interval(self) -> float:
        return 0.2

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        chosen = read_config(config)
        if chosen.dockerfile:
            await cancelled_once(build_image(chosen.dockerfile, chosen.options["image"]))

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        environment = await cancelled_once(cls._start(read_config(config)))
        cls._held[environment] = config
        return {"default": environment}

    @classmethod
    async def _start(cls, config: Config) -> CustodySandboxEnvironment:
        options = {**config.options, "tmpdir": True} if config.needs_folder else config.options
        environment = cls(await aio.sandbox(config.backend, None, **options))
        try:
            if config.needs_folder:
                await environment._make_folder()
        except BaseException:
            await environment.box.release()
            raise
        return environment

    async def _make_folder(self) -> None:
        """TMPDIR goes with the sandbox."""
        made = await self.exec(["mktemp", "-d"])
        if not made.success:
            raise Error(f"cannot make a folder for the sample: {made.stderr.strip()}", "failed")
        self._folder = made.stdout.rstrip("\n")

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        environment = environments["default"].as_type(cls)
        await environment._release()
        # A tool or a scorer may have caught it, and the sample would then count against the model.
        if environment._loss and not interrupted:
            raise environment._loss

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        left = [environment for environment, its in cls._held.items() if its == config]
        if cleanup:
            await asyncio.gather(*(environment._release() for environment in left))
        elif left:
            runs = " ".join(environment.box.id for environment in left)
            logging.getLogger("custody").warning("held until this process exits: %s", runs)

    async def _release(self) -> None:
        self._held.pop(self, None)
        with anyio.CancelScope(shield=True):
            await self.box.release()

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        argv = [find_program(), *(["sweep"] if id is None else ["stop", id])]
        done = await anyio.run_process(argv, stdout=None, stderr=None, check=False)
        if done.returncode != 0:
            raise SystemExit(done.returncode)

    async def _call(self, call: Awaitable[_Result]) -> _Result:
        """A loss is not made a SandboxUnavailableError, since the sample goes on after that."""
        try:
            return await cancelled_once(call)
        except SandboxLostError as error:
            self._loss = self._loss or error
            raise
        except StartError as error:
            cause = error.receipt.get("error")
            if cause and cause["code"] in CANNOT_CHANGE_USER:
                raise SandboxUserUnsupportedError(cause["message"]) from error
            raise

    def _path(self, path: str) -> str:
        refuse_null_bytes(path)
        return posixpath.join(self._folder, path)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        refuse_null_bytes(*cmd, *(env or {}).values())
        call = self.box.exec(
            cmd,
            input=input,
            cwd=self._path(cwd or "") or None,
            env=env,
            user=user or None,
            timeout=timeout,
            max_output=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
        )
        try:
            return exec_result(await self._call(call), cmd[0])
        except StartError as error:
            return ExecResult(False, CANNOT_EXECUTE, "", f"{error}\n")

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._call(
            self.box.write(self._path(file), contents, user=user, timeout=FILE_TIMEOUT)
        )

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...
    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...
    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        call = self.box.read(self._path(file), max_size=limit, user=user, timeout=FILE_TIMEOUT)
        try:
            data = await self._call(call)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            said = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR
            raise OutputLimitExceededError(said, None) from error
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        argv = [find_program(), "exec", self.box.id, "--tty"]
        argv += ["--user", user] if user else []
        argv += ["--cwd", self._folder] if self._folder else []
        held = self.box.handshake
        return SandboxConnection(
            type="custody",
            command=shlex.join([*argv, "--", "bash", "-l"]),
            container=held["sandbox"] if held["backend"] == "docker" else None,
        )
