"""The protocol of one run. It never waits for an event: the blocking and asyncio Runs do that."""

from __future__ import annotations

import json
import logging
import os
import signal
from typing import Any, TypeVar

from ._errors import Error, SandboxLostError, StartError, UnverifiedError
from ._request import Argv, kept_descriptors, start_request
from ._server import ADVICE, Server
from ._streams import Streams
from .receipt import Receipt

PROTOCOL = 1
STREAMS = ("stdin", "stdout", "stderr")
GIVE_A_HANDSHAKE = ("helper", "stack", "agentenv")
USE_A_HOLD = ("exec", "cp", "forward")
EXIT_SECONDS = 30
EXIT_SECONDS_WITH_READERS = 0.1

SomeSession = TypeVar("SomeSession", bound="Session")


def add_note(error: BaseException, note: str) -> None:
    if note:
        vars(error).setdefault("__notes__", []).append(note)


class Session:
    def __init__(self, request: dict[str, Any], passed: list[int]) -> None:
        self.server = Server(passed)
        self.descriptor = self.server.channel.fileno()
        self.command = request.get("command")
        self.events: dict[str, dict[str, Any]] = {}
        self.taken: dict[str, int] = {}
        self.readers: set[str] = set()
        self.failure: Error | None = None
        self.server_exited = False
        self.verdict_given = False
        holds = self.command in GIVE_A_HANDSHAKE or request.get("options", {}).get("hold")
        self._up_at = "handshake" if holds else "started"
        self._tails_owed = 0
        self._first_request = request

    @classmethod
    def for_start(
        cls: type[SomeSession], command: str, argv: Argv, options: dict[str, Any]
    ) -> SomeSession:
        options = dict(options)
        wanted = {name: options.pop(name, None) for name in STREAMS}
        request = start_request(command, argv, options)
        kept = kept_descriptors(request)
        with Streams() as streams:
            for name, stream in wanted.items():
                streams.add(name, stream)
            session = cls({**request, **streams.named}, streams.passed + kept)
        session.taken = streams.taken
        session.readers = streams.read_by_others
        return session

    @classmethod
    def for_retry(cls, run: str, force: bool) -> Session:
        return cls({"op": "retry", "run": run, **({"force": True} if force else {})}, [])

    def begin(self) -> None:
        self.send(**self._first_request)
        # It may hold secrets.
        self._first_request = {}

    def send(self, **request: Any) -> None:
        self.check_host()
        if not self.is_over():
            self.server.send({"id": "run", **request})

    def ask_to_release(self) -> None:
        if self._first_request:
            self.server.hang_up()
        else:
            self.send(op="release")

    def ask_for_tail(self) -> None:
        self._tails_owed += 1
        self.send(op="tail")

    def in_fork(self) -> bool:
        return os.getpid() != self.server.host

    def check_host(self) -> None:
        if self.in_fork():
            raise Error(f"the run belongs to process {self.server.host}, not to its fork", "forked")

    def is_over(self) -> bool:
        return "released" in self.events or self.failure is not None

    def is_up(self) -> bool:
        return self._up_at in self.events

    def is_up_or_over(self) -> bool:
        return self.is_up() or self.is_over()

    def has_exited(self) -> bool:
        return "exit" in self.events or self.is_over()

    def has_tail(self) -> bool:
        return self._tails_owed <= 0 or self.is_over()

    def has_no_server(self) -> bool:
        return self.server_exited

    def exit_patience(self) -> float | None:
        """A server stays until its run's output has been read, perhaps by the one who waits."""
        return EXIT_SECONDS_WITH_READERS if self.readers else EXIT_SECONDS

    def note_pipes_closed(self) -> None:
        self.readers -= set(self.taken)

    def receive(self) -> None:
        lines = self.server.read_lines()
        if lines is None:
            self.server_exited = True
            self._on_silence()
        for line in lines or []:
            if not self.is_over():
                self._on_line(line)
        if self.is_over():
            self.server.hang_up()

    def _on_silence(self) -> None:
        if "hello" not in self.events:
            self._mismatch("it exited without a greeting")
        self._fail("custody serve was killed; the run releases itself (see `custody ps`)", "lost")

    def _on_line(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            name = event["event"]
        except (ValueError, KeyError, TypeError):
            self._mismatch("it wrote a line that is no event")
            return
        if "hello" not in self.events and event.get("protocol") != PROTOCOL:
            self._mismatch(f"version {event.get('version')} has protocol {event.get('protocol')}")
        elif name == "error" and (event["final"] or "accepted" not in self.events):
            # An error that is not final is about a later request, unless the first was malformed.
            self._fail(event["message"], event["code"])
        elif name == "tail":
            self._tails_owed -= 1
        self.events[name] = event

    def _mismatch(self, why: str) -> None:
        what = f"{self.server.program} does not speak protocol {PROTOCOL}"
        self._fail(f"{what}: {why} ({ADVICE})", "protocol")

    def _fail(self, message: str, code: str) -> None:
        if not self.is_over():
            self.failure = Error(message, code)

    def field(self, event: str, key: str) -> Any:
        return self.events.get(event, {}).get(key)

    def tail(self) -> str:
        if self.failure:
            raise self.failure
        receipt = self.field("released", "receipt")
        return (receipt["stderr"]["tail"] if receipt else self.field("tail", "tail")) or ""

    def start_error(self) -> Error:
        self.verdict_given = True
        if self.failure:
            return self.failure
        released = self.events["released"]
        receipt = released["receipt"]
        reason = released["message"].rstrip() or (receipt.get("error") or {}).get("message")
        if receipt["ended_by"] == "sandbox_lost":
            return SandboxLostError(reason or "the sandbox was lost", receipt)
        message = reason or "the run ended before it had started"
        return StartError(message, released["status"], receipt)

    def verdict(self) -> Receipt:
        self.verdict_given = True
        if self.failure:
            raise self.failure
        receipt: Receipt = self.field("released", "receipt")
        # What is left in a lost sandbox is for the run that made the sandbox to report.
        if receipt["ended_by"] == "sandbox_lost" and self.command in USE_A_HOLD:
            raise self.start_error()
        if not receipt["release"]["verified"]:
            message = self.field("released", "message").rstrip() or receipt["release"]["reason"]
            raise UnverifiedError(str(message), receipt)
        # A sandbox's command is sent to it only after the run has started.
        is_sent = self.command in ("sandbox", *USE_A_HOLD) and self._up_at == "started"
        if is_sent and receipt["ended_by"] in ("start_failed", "sandbox_lost"):
            raise self.start_error()
        return receipt

    def last_verdict(self, in_flight: BaseException | None) -> None:
        """Raises what the caller has not yet been told, unless that would hide `in_flight`."""
        if self.verdict_given:
            return
        try:
            receipt = self.verdict()
        except Error as error:
            if in_flight is None:
                raise
            if "accepted" in self.events:
                # A note alone would go unseen when the error is caught, as a cancellation is.
                logging.getLogger("custody").warning("%s", error)
                add_note(in_flight, str(error))
        else:
            # A helper that has died is the likely cause of what went wrong in the block.
            if in_flight and receipt["handshake"] and receipt["ended_by"] == "exit":
                add_note(in_flight, self.field("released", "message").rstrip())


class BaseRun:
    """What needs no waiting, and so is the same with and without asyncio."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __repr__(self) -> str:
        return f"<custody run {self.id}, pid {self.pid}>"

    @property
    def id(self) -> str:
        """The run's name in `custody ps`, which the command sees as CUSTODY_RUN."""
        return str(self._session.field("accepted", "run"))

    @property
    def pid(self) -> int:
        """The command's or the helper's process id."""
        pid: int = self._session.field("started", "pid")
        return pid

    @property
    def handshake(self) -> dict[str, Any]:
        """The helper's handshake, unmasked. Empty for a plain command."""
        return self._session.field("handshake", "handshake") or {}

    @property
    def receipt(self) -> Receipt | None:
        """The receipt, verified or not, once the run has been waited for or released."""
        receipt: Receipt | None = self._session.field("released", "receipt")
        return receipt

    @property
    def status(self) -> int | None:
        """What the command line would have exited with, once there is a receipt."""
        status: int | None = self._session.field("released", "status")
        return status

    @property
    def message(self) -> str | None:
        """What the command line would have printed, such as how a helper died. See `status`."""
        message: str | None = self._session.field("released", "message")
        return message

    def signal(self, number: int) -> None:
        """Sends a signal to the command, and starts no release."""
        if not 0 < number < signal.NSIG:
            raise ValueError(f"{number} is not a signal")
        self._session.send(op="signal", signal=number)

    def cancel(self) -> None:
        """Starts the release as TERM to custody does. A second call cuts the grace short."""
        self._session.send(op="cancel")

    def _adopt(self, receipt: Receipt, message: str = "") -> None:
        self._session.events["released"].update(receipt=receipt, message=message)
