from __future__ import annotations

import contextlib
import select
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar, overload

from . import _calls
from ._calls import MAX_FILE, MAX_OUTPUT, Completed, Duration
from ._capture import Capture
from ._errors import UnverifiedError
from ._request import Argv, OneOrMore, Word, agentenv_argv, argv_after
from ._session import BaseRun, Session
from .receipt import Receipt

# poll takes its milliseconds as an int.
LONGEST_POLL_SECONDS = 3600

SomeRun = TypeVar("SomeRun", bound="Run")


class Waiter:
    """Lets threads wait on one session, with no thread of its own: one polls for them all."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._changed = threading.Condition()
        # Who, and not whether, so that a thread that was interrupted never waits for itself.
        self._poller: int | None = None

    def until(self, done: Callable[[], bool], timeout: float | None = None) -> bool:
        self._session.check_host()
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with self._changed:
            while not done():
                left = deadline - time.monotonic()
                self._step(max(0, min(left, LONGEST_POLL_SECONDS)))
                if left <= 0:
                    break
            return done()

    def _step(self, seconds: float) -> None:
        if self._poller not in (None, threading.get_ident()):
            self._changed.wait(seconds)
            return
        readable = select.poll()
        readable.register(self._session.descriptor, select.POLLIN)
        self._poller = threading.get_ident()
        try:
            self._changed.release()
            readable.poll(seconds * 1000)
        finally:
            self._changed.acquire()
            self._poller = None
            self._changed.notify_all()
        self._session.receive()

    def finish(self, timeout: float | None = None) -> None:
        """Waits for the end of the run, and then for that of its server."""
        if not self.until(self._session.is_over, timeout):
            raise TimeoutError(f"the run has not ended after {timeout} seconds")
        if self.until(self._session.has_no_server, self._session.exit_patience()):
            self._session.server.close()


class Run(BaseRun):
    """A run that has started. Leaving its `with` block releases it. Threads may share it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._waiter = Waiter(session)
        self.stdin = self._open("stdin", "wb")
        self.stdout = self._open("stdout", "rb")
        self.stderr = self._open("stderr", "rb")

    def _open(self, name: str, mode: str) -> IO[bytes] | None:
        descriptor = self._session.taken.get(name)
        return None if descriptor is None else open(descriptor, mode)

    @property
    def running(self) -> bool:
        """Whether the command or helper has yet to end. It does not wait."""
        return not self._waiter.until(self._session.has_exited, 0)

    def tail(self) -> str:
        """The end of stderr so far, masked. With `ready`, it has stdout too."""
        self._session.ask_for_tail()
        self._waiter.until(self._session.has_tail)
        return self._session.tail()

    def wait(self, timeout: float | None = None) -> Receipt:
        """Waits until the run has ended and been released. Raises UnverifiedError.

        After `timeout` seconds it raises TimeoutError, and the run goes on.
        """
        self._waiter.finish(timeout)
        return self._session.verdict()

    def release(self, timeout: float | None = None) -> Receipt:
        """Ends the run, and waits as `wait` does. Repeating it changes nothing."""
        self._session.ask_to_release()
        return self.wait(timeout)

    def retry(self, *, force: bool = False) -> Receipt:
        """Releases the run, and tries again if that is not verified. Raises UnverifiedError."""
        with contextlib.suppress(UnverifiedError):
            return self.release()
        try:
            self._adopt(retry(self.id, force=force))
        except UnverifiedError as error:
            self._adopt(error.receipt, str(error))
            raise
        return self._session.verdict()

    def __enter__(self: SomeRun) -> SomeRun:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._session.in_fork():
            return
        try:
            self._end(error)
        except KeyboardInterrupt as interrupt:
            # The first interruption is held until the release is over; only a second is not.
            if not isinstance(error, KeyboardInterrupt):
                self._end(interrupt)
            raise

    def _end(self, in_flight: BaseException | None) -> None:
        self._session.ask_to_release()
        self._waiter.until(self._session.is_over)
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(BrokenPipeError):
                stream.close()
        self._session.note_pipes_closed()
        self._waiter.finish()
        self._session.last_verdict(in_flight)


class Sandbox(Run):
    """A held sandbox. Once it is gone, each of its own methods raises SandboxLostError."""

    def exec(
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
        """Runs a command to its end. A string runs in the sandbox's shell session.

        The first `max_output` bytes of each stream are kept. A command that fails or times out
        raises nothing; one that cannot be started raises StartError.
        """
        options.update(cwd=cwd, env=env, user=user, timeout=timeout)
        call = _calls.exec(self.id, command, input, max_output, options)
        return _calls.completed(self._finish(call))

    def read(self, path: Word, *, max_size: int | None = MAX_FILE, **options: Any) -> bytes:
        """The bytes of a file, unmasked. Raises OSError, as do the other methods for files."""
        return _calls.output(self._finish(_calls.read(self.id, path, max_size, options)), path)

    def write(self, path: Word, data: bytes | str, **options: Any) -> None:
        """Writes a file, and makes the folders above it."""
        _calls.output(self._finish(_calls.write(self.id, path, data, options)), path)

    def upload(self, source: Word, destination: Word, **options: Any) -> None:
        """Copies a file or a folder in, as `custody cp` does."""
        _calls.output(self._finish(_calls.upload(self.id, source, destination, options)))

    def download(self, source: Word, destination: Word, **options: Any) -> None:
        """Copies a file or a folder out, as `custody cp` does."""
        _calls.output(self._finish(_calls.download(self.id, source, destination, options)))

    def forward(self, port: int) -> int:
        """A port on 127.0.0.1 that leads to that port of the sandbox, for as long as it is held."""
        return int(_calls.output(self._finish(_calls.forward(self.id, port))))

    def _finish(self, call: Capture) -> Capture:
        with contextlib.closing(call), Run(call) as running:
            self._session.check_host()
            call.begin()
            running._waiter.finish()
            call.verdict_given = True
        return call


def start(kind: type[SomeRun], command: str, argv: Argv, options: dict[str, Any]) -> SomeRun:
    session = Session.for_start(command, argv, options)
    started = kind(session)
    try:
        session.begin()
        started._waiter.until(session.is_up_or_over)
        if not session.is_up():
            raise session.start_error()
    except BaseException as error:
        started._end(error)
        raise
    return started


def run(argv: Argv, **options: Any) -> Run:
    """Starts a command as `custody run` does, and returns once it is executing.

    The options are the command line's, with underscores, and `secrets`, `stdin`, `stdout` and
    `stderr`. Raises StartError.
    """
    return start(Run, "run", argv, options)


def helper(
    argv: Argv,
    *,
    ready: OneOrMore = None,
    free_port: OneOrMore = None,
    log: Word | None = None,
    **options: Any,
) -> Run:
    """Starts a helper as `custody helper` does, and returns once it is up. Raises StartError.

    It is up when each check in `ready` passes, such as "listen" or "port={PORT}", or without any,
    when it has printed its handshake. Each name in `free_port` becomes a variable with an unused
    port. The file `log` gets its stdout and stderr, masked.
    """
    options.update(ready=ready, free_port=free_port, log=log)
    return start(Run, "helper", argv, options)


def stack(file: Word, **options: Any) -> Run:
    """Starts a stack as `custody stack` does, and returns once all its services are up.

    The run's `handshake` has each service's handshake under its name.
    """
    return start(Run, "stack", [file], options)


def agentenv(bundle: Word, task: str | None = None, **options: Any) -> Run:
    """Deploys a task as `custody agentenv` does, and returns once it is up."""
    return start(Run, "agentenv", agentenv_argv(bundle, task), options)


@overload
def sandbox(backend: str, argv: None = None, **options: Any) -> Sandbox: ...
@overload
def sandbox(backend: str, argv: Argv, **options: Any) -> Run: ...
def sandbox(backend: str, argv: Argv | None = None, **options: Any) -> Run:
    """Runs a command in a new sandbox. With no command, returns once one is held."""
    kind = Sandbox if argv is None else Run
    return start(kind, "sandbox", argv_after(backend, argv), {"hold": argv is None, **options})


def exec(run_id: str, argv: Argv, **options: Any) -> Run:
    """Starts one more command in the sandbox that that run holds."""
    return start(Run, "exec", argv_after(run_id, argv), options)


def retry(run_id: str, *, force: bool = False) -> Receipt:
    """Retries an unverified release as `custody sweep RUN` does. Raises UnverifiedError."""
    session = Session.for_retry(run_id, force)
    session.begin()
    Waiter(session).finish()
    return session.verdict()
