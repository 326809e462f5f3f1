"""A terminal environment for the Hermes agent, in a sandbox that custody holds."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import select
import threading
import weakref
from typing import IO, Any

from tools.environments.base import BaseEnvironment

import custody

from ._request import as_list, option_value

# Hermes gives up on a command two seconds after it has asked for its end.
GRACE_SECONDS = 1
PROBE_SECONDS = 60
# Hermes' name for a folder that is known only once the sandbox is up. Here it is the working
# folder and not the home, since that is the one which `persist` keeps in every backend.
DEFAULT_CWD = "~"
# Hermes' own environment holds the keys of its models.
LOCAL_VARIABLES = ("HOME", "LANG", "LOGNAME", "PATH", "TERM", "TZ", "USER")


def feed(stdin: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(BrokenPipeError), stdin:
        stdin.write(data)


class Command:
    """A command in the sandbox, with as much of `Popen` as Hermes uses."""

    def __init__(self, sandbox: custody.Sandbox, argv: list[str], data: bytes | None) -> None:
        self.returncode: int | None = None
        self._run = custody.exec(
            sandbox.id,
            argv,
            grace=GRACE_SECONDS,
            stdin=custody.PIPE if data else None,
            stdout=custody.PIPE,
            stderr=custody.STDOUT,
        )
        assert self._run.stdout
        self.stdout = io.TextIOWrapper(self._run.stdout, encoding="utf-8", errors="replace")
        # Hermes does not close it after a kill.
        weakref.finalize(self, self.stdout.close)
        if data:
            threading.Thread(target=feed, args=(self._run.stdin, data), daemon=True).start()

    def poll(self) -> int | None:
        # Hermes stops reading soon after it sees a status, so all output must be in the pipe.
        if self.returncode is None and not self._run.running and self._output_has_ended():
            self.wait()
        return self.returncode

    def _output_has_ended(self) -> bool:
        hangup = select.poll()
        hangup.register(self.stdout, select.POLLHUP)
        return bool(hangup.poll(0))

    def wait(self, timeout: float | None = None) -> int:
        try:
            self._run.wait(timeout)
        except custody.UnverifiedError as error:
            # Hermes would answer an exception by running the command again.
            logging.getLogger("custody").warning("%s", error)
        assert self._run.status is not None
        self.returncode = self._run.status
        return self.returncode

    def kill(self) -> None:
        self._run.cancel()
        self.wait()


def with_defaults(backend: str, options: dict[str, Any]) -> dict[str, Any]:
    if backend == "local":
        inherited = [name for name in LOCAL_VARIABLES if name in os.environ]
        env = inherited + as_list(option_value(options.get("env")))
        options = {"clear_env": True, **options, "env": env}
    # Hermes saves the shell's variables in a temporary file, and a host's /tmp outlasts the run.
    return {"tmpdir": backend in ("local", "ssh"), **options}


class CustodyEnvironment(BaseEnvironment):
    """Holds a sandbox until `cleanup`. The options are those of `custody.sandbox`.

    `timeout` is the default for each command. With `across_turns`, Hermes keeps the sandbox until
    it is idle, and not only to the end of the agent's turn.
    """

    def __init__(
        self,
        backend: str,
        *,
        cwd: str = DEFAULT_CWD,
        timeout: int = 180,
        across_turns: bool = True,
        **options: Any,
    ) -> None:
        self._across_turns = across_turns
        self.sandbox = custody.sandbox(backend, None, **with_defaults(backend, options))
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self.sandbox)
            self._working_dir, self._temp_dir = self._find_folders(backend)
            super().__init__(cwd=self._resolve(cwd), timeout=timeout)
            self.init_session()  # type: ignore[no-untyped-call]
            on_failure.pop_all()

    def _find_folders(self, backend: str) -> list[str]:
        argv = ["bash", "-c", r'printf "%s\0%s" "$PWD" "${TMPDIR:-/tmp}"']
        done = self.sandbox.exec(argv, timeout=PROBE_SECONDS)
        if done.status != 0:
            why = done.stderr.decode(errors="replace").strip() or f"status {done.status}"
            advice = "use an image or a host that has bash"
            raise custody.Error(
                f"Hermes needs bash, which failed in the {backend} sandbox: {why} ({advice})",
                "failed",
            )
        return os.fsdecode(done.stdout).split("\0")

    def _resolve(self, cwd: str) -> str:
        return self._working_dir if cwd == DEFAULT_CWD else cwd

    def _wrap_command(self, command: str, cwd: str) -> str:
        return super()._wrap_command(command, self._resolve(cwd))

    @property
    def _persistent(self) -> bool:
        """Hermes asks after each turn, and so replaces a sandbox that was lost."""
        return self._across_turns and self.sandbox.running

    def get_temp_dir(self) -> str:
        return self._temp_dir

    def _run_bash(
        self,
        cmd_string: str,
        *,
        login: bool = False,
        timeout: int = 120,
        stdin_data: str | None = None,
    ) -> Command:
        data = stdin_data.encode(errors="surrogateescape") if stdin_data else None
        return Command(self.sandbox, ["bash", "-lc" if login else "-c", cmd_string], data)

    def cleanup(self) -> None:
        """Destroys the sandbox. Raises UnverifiedError if something might be left."""
        self.sandbox.release()
