"""custody for asyncio.

async with custody.aio.helper(["./server"], require="url") as server:
    await fetch(server.handshake["url"])
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, TypeVar, overload

from . import _calls
from ._calls import MAX_FILE, MAX_OUTPUT, Completed, Duration
from ._capture import Capture
from ._errors import UnverifiedError
from ._request import Argv, OneOrMore, Word, agentenv_argv, argv_after
from ._session import BaseRun, Session
from .receipt import Receipt

__all__ = [
    "Run",
    "Sandbox",
    "Starting",
    "agentenv",
    "exec",
    "helper",
    "retry",
    "run",
    "sandbox",
    "stack",
]

# asyncio's own limit of 64 KiB is less than many a JSON-RPC message.
_LONGEST_LINE = 16 << 20

_SomeRun = TypeVar("_SomeRun", bound="Run")


class _Waiter:
    """Lets tasks wait on one session. The loop knows of the socket only while one does."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._descriptor = session.descriptor
        self._waiting: dict[asyncio.Event, Callable[[], bool]] = {}

    async def until(self, done: Callable[[], bool], timeout: float | None = None) -> bool:
        self._session.check_host()
        if done():
            return True
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        timer = None if timeout is None else loop.call_later(timeout, woken.set)
        self._waiting[woken] = done
        loop.add_reader(self._descriptor, self._receive)
        try:
            await woken.wait()
        finally:
            del self._waiting[woken]
            if timer:
                timer.cancel()
            # A fork shares the host's epoll set, and a closed socket's number may be another's.
            if not (self._waiting or self._session.in_fork() or self._session.server_exited):
                loop.remove_reader(self._descriptor)
        return done()

    def is_already(self, done: Callable[[], bool]) -> bool:
        self._session.check_host()
        if not done():
            self._receive()
        return done()

    def _receive(self) -> None:
        self._session.receive()
        if self._session.server_exited and self._waiting:
            asyncio.get_running_loop().remove_reader(self._descriptor)
        for woken, done in self._waiting.items():
            if done():
                woken.set()

    async def finish(self) -> None:
        """Waits for the end of the run, and then for that of its server."""
        await self.until(self._session.is_over)
        if await self.until(self._session.has_no_server, self._session.exit_patience()):
            self._session.server.close()


class Run(BaseRun):
    """The twin of `custody.Run`, with asyncio's streams. Cancelling a wait leaves it running."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._waiter = _Waiter(session)
        self._pipes = {
            name: open(descriptor, "wb" if name == "stdin" else "rb", buffering=0)  # noqa: SIM115
            for name, descriptor in session.taken.items()
        }
        self._reading: list[asyncio.BaseTransport] = []
        self.stdin: asyncio.StreamWriter | None = None
        self.stdout: asyncio.StreamReader | None = None
        self.stderr: asyncio.StreamReader | None = None

    async def _connect(self) -> None:
        if "stdin" in self._pipes:
            self.stdin = await self._writer(self._pipes.pop("stdin"))
        if "stdout" in self._pipes:
            self.stdout = await self._reader(self._pipes.pop("stdout"))
        if "stderr" in self._pipes:
            self.stderr = await self._reader(self._pipes.pop("stderr"))

    async def _writer(self, pipe: object) -> asyncio.StreamWriter:
        loop = asyncio.get_running_loop()
        protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        transport, _ = await loop.connect_write_pipe(lambda: protocol, pipe)
        return asyncio.StreamWriter(transport, protocol, None, loop)

    async def _reader(self, pipe: object) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(_LONGEST_LINE)
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
        self._reading.append(transport)
        return reader

    @property
    def running(self) -> bool:
        """Whether the command or helper has yet to end. It does not wait."""
        return not self._waiter.is_already(self._session.has_exited)

    async def tail(self) -> str:
        """The end of stderr so far, masked. With `ready`, it has stdout too."""
        self._session.ask_for_tail()
        await self._waiter.until(self._session.has_tail)
        return self._session.tail()

    async def wait(self) -> Receipt:
        """Waits until the run has ended and been released. Raises UnverifiedError."""
        await self._waiter.finish()
        return self._session.verdict()

    async def release(self) -> Receipt:
        """Ends the run, and waits as `wait` does. Repeating it changes nothing."""
        self._session.ask_to_release()
        return await self.wait()

    async def retry(self, *, force: bool = False) -> Receipt:
        """Releases the run, and tries again if that is not verified. Raises UnverifiedError."""
        with contextlib.suppress(UnverifiedError):
            return await self.release()
        try:
            self._adopt(await retry(self.id, force=force))
        except UnverifiedError as error:
            self._adopt(error.receipt, str(error))
            raise
        return self._session.verdict()

    async def __aenter__(self: _SomeRun) -> _SomeRun:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._session.in_fork():
            return
        try:
            await self._end(error)
        except asyncio.CancelledError as cancellation:
            # The first cancellation is held until the release is over; only a second is not.
            if not isinstance(error, asyncio.CancelledError):
                await self._end(cancellation)
            raise

    async def _end(self, in_flight: BaseException | None) -> None:
        self._session.ask_to_release()
        await self._waiter.until(self._session.is_over)
        for stream in filter(None, (self.stdin, *self._reading, *self._pipes.values())):
            stream.close()
        self._session.note_pipes_closed()
        await self._waiter.finish()
        self._session.last_verdict(in_flight)


class Sandbox(Run):
    """The twin of `custody.Sandbox`. Cancelling one of its own methods ends what that started."""

    async def exec(
        self,
        command: str | Argv,
        *,
        input: bytes | str | None = None,
        cwd: Word | None = None,
        env: Mapping[str, str | None] | None = None,
        user: str | int | None = None,
        timeout: Duration = None,
        max_output: int | None = MAX_OUTPUT,
        **options: Any,
    ) -> Completed:
        """The twin of `custody.Sandbox.exec`."""
        options.update(cwd=cwd, env=env, user=user, timeout=timeout)
        call = _calls.exec(self.id, command, input, max_output, options)
        return _calls.completed(await self._finish(call))

    async def read(self, path: Word, *, max_size: int | None = MAX_FILE, **options: Any) -> bytes:
        """The twin of `custody.Sandbox.read`."""
        return _calls.output(
            await self._finish(_calls.read(self.id, path, max_size, options)), path
        )

    async def write(self, path: Word, data: bytes | str, **options: Any) -> None:
        """The twin of `custody.Sandbox.write`."""
        _calls.output(await self._finish(_calls.write(self.id, path, data, options)), path)

    async def upload(self, source: Word, destination: Word, **options: Any) -> None:
        """The twin of `custody.Sandbox.upload`."""
        _calls.output(await self._finish(_calls.upload(self.id, source, destination, options)))

    async def download(self, source: Word, destination: Word, **options: Any) -> None:
        """The twin of `custody.Sandbox.download`."""
        _calls.output(await self._finish(_calls.download(self.id, source, destination, options)))

    async def forward(self, port: int) -> int:
        """The twin of `custody.Sandbox.forward`."""
        return int(_calls.output(await self._finish(_calls.forward(self.id, port))))

    async def _finish(self, call: Capture) -> Capture:
        with contextlib.closing(call):
            async with Run(call) as running:
                self._session.check_host()
                call.begin()
                await running._waiter.finish()
                call.verdict_given = True
        return call


class Starting(Generic[_SomeRun]):
    """A run to be started, by `async with` or by `await`. Cancelling either releases it."""

    def __init__(
        self, kind: type[_SomeRun], command: str, argv: Argv, options: dict[str, Any]
    ) -> None:
        self._kind = kind
        self._arguments = command, argv, options

    def __await__(self) -> Generator[Any, None, _SomeRun]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> _SomeRun:
        session = Session.for_start(*self._arguments)
        self._run = self._kind(session)
        try:
            session.begin()
            await self._run._connect()
            await self._run._waiter.until(session.is_up_or_over)
            if not session.is_up():
                raise session.start_error()
        except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
            await self._run._end(error)
            raise
        return self._run

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._run.__aexit__(kind, error, traceback)


def run(argv: Argv, **options: Any) -> Starting[Run]:
    """The twin of `custody.run`."""
    return Starting(Run, "run", argv, options)


def helper(
    argv: Argv,
    *,
    ready: OneOrMore = None,
    free_port: OneOrMore = None,
    log: Word | None = None,
    **options: Any,
) -> Starting[Run]:
    """The twin of `custody.helper`."""
    options.update(ready=ready, free_port=free_port, log=log)
    return Starting(Run, "helper", argv, options)


def stack(file: Word, **options: Any) -> Starting[Run]:
    """The twin of `custody.stack`."""
    return Starting(Run, "stack", [file], options)


def agentenv(bundle: Word, task: str | None = None, **options: Any) -> Starting[Run]:
    """The twin of `custody.agentenv`."""
    return Starting(Run, "agentenv", agentenv_argv(bundle, task), options)


@overload
def sandbox(backend: str, argv: None = None, **options: Any) -> Starting[Sandbox]: ...
@overload
def sandbox(backend: str, argv: Argv, **options: Any) -> Starting[Run]: ...
def sandbox(backend: str, argv: Argv | None = None, **options: Any) -> Starting[Any]:
    """The twin of `custody.sandbox`."""
    kind = Sandbox if argv is None else Run
    return Starting(kind, "sandbox", argv_after(backend, argv), {"hold": argv is None, **options})


def exec(run_id: str, argv: Argv, **options: Any) -> Starting[Run]:
    """The twin of `custody.exec`."""
    return Starting(Run, "exec", argv_after(run_id, argv), options)


async def retry(run_id: str, *, force: bool = False) -> Receipt:
    """The twin of `custody.retry`."""
    session = Session.for_retry(run_id, force)
    session.begin()
    await _Waiter(session).finish()
    return session.verdict()
