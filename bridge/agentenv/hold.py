"""hold.py FOLDER BUNDLE TASK: deploys a task, gives the handshake, holds, and tears down.

custody carries this file inside itself, and runs it with agentenv's own Python. FOLDER is the
run's; folder.h says what is in it. stdout carries the handshake and nothing else. The end of stdin,
TERM or INT stops it, in any phase.
"""

from __future__ import annotations

import contextlib
import contextvars
import importlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TORN_DOWN, STILL_UP, NOTHING_CAME_UP = 0, 1, 2

WORK_FOLDER = re.compile(r"agent-env-(local-[0-9a-f]{8})-")
CONTAINER_MARK = ".agent-container-mode"
DOCKER_SECONDS = 30
ERROR_CHARACTERS = 4000
POLL_SECONDS = 0.5
REMINDER_SECONDS = 15
LOG_LINES = 40
LOG_CHARACTERS = 8000
LINE_CHARACTERS = 300

# What agentenv says, and the commands that it runs.
STEP = re.compile(r"\] step (\d+)/\d+ .* (?:\(\w+\)|(done) in \S+)$")
BUILD_STEP = re.compile(r"Step \d+/\d+ : |#\d+ \[[^]]*\d+/\d+\] ")
REMOVAL = re.compile(r"\bdocker (?:rm|compose down) ")
SERVER_START = re.compile(r"--name (agent-local-\w+) .*\bENVIRONMENT_NAME=", re.DOTALL)
READY_LOOP = re.compile(r"; do if docker exec (\S+) sh -c ")

EXITED = re.compile(r"Exited \((\d+)\)")
FAILING = re.compile(r"Exited \([1-9]|Restarting|Dead|.*\(unhealthy\)")


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Sandboxes:
    """The sandboxes of this run, known without asking agentenv."""

    def __init__(self, folder: Path) -> None:
        self.work = folder / "sandboxes"
        self.names = folder / "names"
        self.ids: set[str] = set()
        self.work.mkdir(exist_ok=True)
        self.names.mkdir(exist_ok=True)
        os.environ["AGENT_ENV_LOCAL_SANDBOX_DIR"] = str(self.work)
        self.had_engine = list_containers() is not None

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook. agentenv deletes a work folder even if it failed to remove the sandbox,
        so each name is also put where agentenv does not reach, before the folder is made."""
        if event != "tempfile.mkdtemp":
            return
        name = os.path.basename(os.fsdecode(arguments[0]))
        if match := WORK_FOLDER.match(name):
            (self.names / name).touch()
            self.ids.add(match[1])

    def work_folder(self, sandbox_id: str) -> str | None:
        return next(map(str, self.work.glob(f"agent-env-{sandbox_id}-*")), None)

    def leftovers(self) -> list[str]:
        """agentenv does not report a container that it could not remove."""
        # It keeps the folder of a server that failed, which holds nothing, and custody removes.
        left = [str(path) for path in self.work.iterdir() if not (path / CONTAINER_MARK).exists()]
        containers = list_containers() if self.ids else {}
        if containers is None:
            return (
                [*left, "perhaps containers: Docker does not answer"] if self.had_engine else left
            )
        return left + [name for name in containers if self.own(name)]

    def own(self, container: str) -> bool:
        return any(id_ in container for id_ in list(self.ids))


def list_containers() -> dict[str, str] | None:
    """The status of each, by name."""
    command = ["docker", "ps", "--all", "--format", "{{.Names}} {{.Status}}"]
    try:
        listing = subprocess.run(command, capture_output=True, check=True, timeout=DOCKER_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (row.partition(" ") for row in listing.stdout.decode(errors="replace").splitlines())
    return {name: status for name, _, status in rows}


def read_log(container: str) -> str:
    """Its last lines, or Docker's reason for not giving them."""
    command = ["docker", "logs", "--tail", str(LOG_LINES), container]
    try:
        text = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=DOCKER_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        return f"(cannot read it: {error})"
    return text.decode(errors="replace").rstrip()


def end_of(text: str, limit: int) -> str:
    """Cuts between words, because custody may not recognise half of a secret."""
    return text if len(text) <= limit else re.sub(r"^\S*", "...", text[-limit:], count=1)


class DeployFailed(Exception):
    """Its text says all that there is to say."""


class Containers:
    """Watches the run's containers during the deploy. agentenv would wait minutes for one that has
    exited, and then remove it with its log."""

    def __init__(self, sandboxes: Sandboxes) -> None:
        self.sandboxes = sandboxes
        self.step = contextvars.ContextVar("step", default="")  # steps may run side by side
        self.awaited: dict[str, str] = {}  # the step that waits for each to come up
        self.removed: set[str] = set()
        self.logs: dict[str, tuple[str, str]] = {}  # the status and the log of each that failed
        self.crash: str | None = None
        self.watching = False
        self.cancelled = False

    def note_progress(self, line: str) -> None:
        self.cancelled |= line.startswith("Cancelling")
        if not (match := STEP.search(line)):
            return
        if not match[2]:
            self.step.set(match[1])
            return
        for name, step in list(self.awaited.items()):
            if step in (match[1], ""):
                del self.awaited[name]
                self.logs.pop(name, None)

    def note_command(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook, so it runs before the command does."""
        if event != "subprocess.Popen" or not self.watching:
            return
        command = " ".join(map(str, arguments[1]))
        if match := SERVER_START.search(command) or READY_LOOP.search(command):
            self.awaited[match[1]] = self.step.get()
            self.removed.discard(match[1])
        elif REMOVAL.search(command):
            statuses = self.statuses()
            self.keep_logs(statuses)
            self.removed.update(name for name in statuses if name in command)

    def statuses(self) -> dict[str, str]:
        listing = (list_containers() if self.sandboxes.ids else None) or {}
        return {
            name: status
            for name, status in listing.items()
            if self.sandboxes.own(name) and name not in self.removed
        }

    def keep_logs(self, statuses: dict[str, str]) -> None:
        for name, status in statuses.items():
            if name in self.awaited or FAILING.match(status):
                self.logs[name] = (status, read_log(name))

    def find_crash(self) -> bool:
        """A task's container that no step waits for may be meant to exit, with any status. Compose
        fails by itself when a service does."""
        statuses = self.statuses()
        if self.cancelled:
            return False
        for name, status in statuses.items():
            exited = EXITED.match(status)
            is_main = name.removeprefix("agent-") in self.sandboxes.ids
            if exited and (name in self.awaited or (is_main and exited[1] != "0")):
                self.keep_logs(statuses)
                self.crash = f"the container {name} exited with status {exited[1]}"
                last = self.logs.get(name, ("", ""))[1].rpartition("\n")[2]
                if 0 < len(last) <= LINE_CHARACTERS:
                    self.crash += f": {last}"
                return True
        return False

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(POLL_SECONDS):
                if self.find_crash():
                    ask_to_stop()
                    return

        watcher = threading.Thread(target=poll, daemon=True)
        if self.sandboxes.had_engine:
            self.watching = True
            sys.addaudithook(self.note_command)
            watcher.start()
        try:
            yield
        finally:
            self.watching = False
            finished.set()
            if watcher.is_alive():
                watcher.join()

    def show_logs(self) -> None:
        """They come last on stderr, whose end custody shows and puts in the receipt."""
        if self.sandboxes.had_engine and not self.crash:
            self.keep_logs(self.statuses())
        for name, (status, text) in list(self.logs.items()):
            log(f"the end of the log of {name} ({status}):")
            log(end_of(text, LOG_CHARACTERS // len(self.logs)) or "(it is empty)")


class Progress:
    """What custody shows on its terminal. It makes the FIFO only if it has one."""

    def __init__(self, folder: Path) -> None:
        self.fifo: int | None = None
        self.last = ("loading agentenv", time.monotonic())
        with contextlib.suppress(OSError):
            self.fifo = os.open(folder / "progress", os.O_WRONLY | os.O_NONBLOCK)
            threading.Thread(target=self.remind, daemon=True).start()

    def show(self, line: str) -> None:
        self.last = (line, time.monotonic())
        self.write(line)

    def write(self, line: str) -> None:
        if (fifo := self.fifo) is not None:
            with contextlib.suppress(OSError):
                os.write(fifo, f"{line}\n".encode(errors="replace"))

    def remind(self) -> None:
        while self.fifo is not None:
            time.sleep(REMINDER_SECONDS)
            line, since = self.last
            if (seconds := time.monotonic() - since) >= REMINDER_SECONDS:
                self.write(f"still at it after {seconds:.0f}s: {line}")

    def finish(self) -> None:
        self.fifo = None

    def run_build(self, command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
        """subprocess.run(), but it shows each step of a build as it begins."""
        if command[:2] != ["docker", "build"] or options.get("stderr") != subprocess.STDOUT:
            return subprocess.run(command, **options)
        output = []
        with subprocess.Popen(command, **options) as build:
            try:
                for line in build.stdout or ():
                    output.append(line)
                    if BUILD_STEP.match(line):
                        self.show(line.rstrip())
            except BaseException:
                build.kill()
                raise
        return subprocess.CompletedProcess(command, build.returncode, "".join(output))


def ask_to_stop() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


class Stop:
    """Turns any number of requests to stop into at most one interruption of the deploy. A second
    would make agentenv abandon its teardown."""

    def __init__(self, sandboxes: Sandboxes) -> None:
        self.sandboxes = sandboxes
        self.deploying = False
        self.asked = False
        # Unlike an Event, it may be used from a signal handler.
        self.requests: queue.SimpleQueue[None] = queue.SimpleQueue()

    def listen(self, stdin: int) -> None:
        signal.signal(signal.SIGTERM, self.on_term)
        signal.signal(signal.SIGINT, self.on_int)
        threading.Thread(target=self.watch, args=(stdin,), daemon=True).start()

    def watch(self, stdin: int) -> None:
        while os.read(stdin, 4096):
            pass
        ask_to_stop()

    def on_term(self, *_: object) -> None:
        first, self.asked = not self.asked, True
        self.requests.put(None)
        if first and self.deploying:
            signal.raise_signal(signal.SIGINT)

    def on_int(self, *_: object) -> None:
        """agentenv has INT while it runs the task. Before that nothing is up, and after it an
        exception would lose the record of what is."""
        self.asked = True
        self.requests.put(None)
        if self.deploying and not self.sandboxes.ids:
            self.deploying = False
            raise KeyboardInterrupt


def adjust_agentenv(progress: Progress) -> None:
    """Changes that it has no setting for. A version that lacks these names is left alone."""
    # Left to itself it takes TERM over too, and then a TERM can abort its teardown.
    if interrupts := sys.modules.get("agent_env.task.interrupts"):
        vars(interrupts)["SIGNALS"] = (signal.SIGINT,)

    # It publishes each port on loopback and on the bridge's gateway. An engine may name no gateway
    # until its first restart, and an empty address means all of them, which collides with loopback.
    provider = sys.modules.get("agent_env.providers.sandbox_providers.local_sandbox")
    if addresses := getattr(provider, "_host_ips", None):
        vars(provider)["_host_ips"] = lambda: tuple(filter(None, addresses()))

    # It keeps a build's output to itself.
    if progress.fifo is not None and (build := sys.modules.get("agent_env.utils.docker.build")):
        members = {**vars(subprocess), "run": progress.run_build}
        vars(build)["subprocess"] = types.SimpleNamespace(**members)


def deploy(bundle: str, task: str, stop: Stop, containers: Containers, progress: Progress) -> Any:
    def on_progress(line: str) -> None:
        containers.note_progress(line)
        if not containers.crash:  # or it would speak of Ctrl-C
            log(line)
            progress.show(line)

    stop.deploying = True
    try:
        if stop.asked:
            raise KeyboardInterrupt
        api = importlib.import_module("agent_env.bundle.run")
        adjust_agentenv(progress)
        sys.addaudithook(stop.sandboxes.note)
        # Only what is on this machine can be shown to be gone, whatever the task asks for.
        with containers.watched():
            return api.run_bundle(
                bundle, tasks=[task], sandbox="local", keep=True, on_progress=on_progress
            )
    finally:
        stop.deploying = False
        progress.finish()


def describe(run: Any, containers: Containers) -> dict[str, object]:
    """The handshake. Its top level is of the first environment, or else of the bare sandboxes."""
    sandboxes = containers.sandboxes
    if containers.crash or (sandboxes.had_engine and containers.find_crash()):
        raise DeployFailed(containers.crash)
    if run.error is not None:
        raise run.error
    if run.failed_steps:
        raise DeployFailed(f"a step failed: {run.failed_steps[0]}")
    envs = [env for env in run.context.deployed_envs if getattr(env, "sandbox_id", None)]
    if envs:
        every = [{"name": env_name(env), **env_handshake(env)} for env in envs]
        return {**env_handshake(envs[0]), "environments": every}

    bare = [
        {
            "name": box.sandbox_name,
            "id": box.sandbox_id,
            "urls": box.tunnel_urls or {},
            "directory": sandboxes.work_folder(box.sandbox_id),
        }
        for box in run.context.deployed_sandboxes
    ]
    if not bare:
        raise DeployFailed("the task deploys no environment and no sandbox, so nothing can be held")
    first = next((box for box in bare if box["urls"]), bare[0])
    url = next(iter(first["urls"].values()), None)
    return {**handshake(first["id"], url, None, None), "environments": [], "sandboxes": bare}


def env_name(env: Any) -> str:
    """Its folder in the bundle. agentenv puts the bundle's own id before that."""
    return str(env.env_id).rpartition("/")[2]


def env_handshake(env: Any) -> dict[str, object]:
    token = getattr(env, "control_token", None) or None
    return handshake(env.sandbox_id, env.environment_url, env.mcp_url, token)


def handshake(
    sandbox_id: str, base_url: str | None, mcp_url: str | None, token: str | None
) -> dict[str, object]:
    return {
        "base_url": base_url,
        "mcp_url": mcp_url,
        "control_token": token,
        "sandbox_id": sandbox_id,
    }


def explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the deploy was cancelled"
    if isinstance(error, DeployFailed) or type(error).__name__ == "BundleError":
        text = str(error)
    else:
        traceback.print_exception(type(error), error, error.__traceback__)
        text = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("agent_env"):
        text += f" (install agentenv-framework for {sys.executable}, or give --agent-env)"
    return text[:ERROR_CHARACTERS].encode(errors="replace").decode()


def answer(stdout: int, message: dict[str, object]) -> None:
    try:
        with open(stdout, "w", encoding="ascii") as stream:
            print(json.dumps(message), file=stream)
    except OSError as error:
        log(f"cannot give the handshake: {error}")


def tear_down(result: Any, sandboxes: Sandboxes) -> bool:
    """Returns whether nothing is left."""
    left = []
    try:
        for run in result.teardown().runs if result is not None else ():
            left += [box.sandbox_id for box in run.torn_down.still_up]
    except (Exception, KeyboardInterrupt) as error:
        left.append(f"whatever the teardown did not reach: {error!r}")
    left += sandboxes.leftovers()
    for thing in left:
        log(f"still up: {thing}")
    return not left


def take_streams() -> tuple[int, int]:
    """Puts stdin and stdout out of the reach of agentenv and of what it starts."""
    stdin, stdout = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return stdin, stdout


def main(folder: str, bundle: str, task: str) -> int:
    stdin, stdout = take_streams()
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    sandboxes = Sandboxes(Path(folder))
    stop = Stop(sandboxes)
    stop.listen(stdin)
    containers = Containers(sandboxes)

    result = None
    try:
        result = deploy(bundle, task, stop, containers, Progress(Path(folder)))
        message = describe(result.runs[0], containers)
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt):
            result = getattr(error, "result", result)
        problem = explain(DeployFailed(containers.crash) if containers.crash else error)
        containers.show_logs()
        answer(stdout, {"error": problem})
        return NOTHING_CAME_UP if tear_down(result, sandboxes) else STILL_UP
    answer(stdout, message)
    stop.requests.get()
    return TORN_DOWN if tear_down(result, sandboxes) else STILL_UP


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    # Python restores the default action as it exits, and a late TERM would then hide the status.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(status)
