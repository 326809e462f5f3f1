"""hold.py FOLDER BUNDLE TASK: deploys a task, gives the handshake, holds, and tears down.

custody carries this file inside itself, and runs it with agentenv's own Python. FOLDER is the
run's; folder.h says what is in it. stdout carries the handshake and nothing else. The end of stdin,
TERM or INT stops it, in any phase.
"""

from __future__ import annotations

import importlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

TORN_DOWN, STILL_UP, NOTHING_CAME_UP = 0, 1, 2

WORK_FOLDER = re.compile(r"agent-env-(local-[0-9a-f]{8})-")
DOCKER_SECONDS = 30
ERROR_CHARACTERS = 4000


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
        left = [str(path) for path in self.work.iterdir()]
        containers = list_containers() if self.ids else []
        if containers is None:
            return (
                [*left, "perhaps containers: Docker does not answer"] if self.had_engine else left
            )
        return left + [name for name in containers if any(id_ in name for id_ in self.ids)]


def list_containers() -> list[str] | None:
    command = ["docker", "ps", "--all", "--format", "{{.Names}}"]
    try:
        listing = subprocess.run(command, capture_output=True, check=True, timeout=DOCKER_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return listing.stdout.decode(errors="replace").split()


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
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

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


def adjust_agentenv() -> None:
    """Two changes that it has no setting for. A version that lacks these names is left alone."""
    # Left to itself it takes TERM over too, and then a TERM can abort its teardown.
    if interrupts := sys.modules.get("agent_env.task.interrupts"):
        vars(interrupts)["SIGNALS"] = (signal.SIGINT,)

    # It publishes each port on loopback and on the bridge's gateway. An engine may name no gateway
    # until its first restart, and an empty address means all of them, which collides with loopback.
    provider = sys.modules.get("agent_env.providers.sandbox_providers.local_sandbox")
    if addresses := getattr(provider, "_host_ips", None):
        vars(provider)["_host_ips"] = lambda: tuple(filter(None, addresses()))


def deploy(bundle: str, task: str, stop: Stop) -> Any:
    stop.deploying = True
    try:
        if stop.asked:
            raise KeyboardInterrupt
        api = importlib.import_module("agent_env.bundle.run")
        adjust_agentenv()
        sys.addaudithook(stop.sandboxes.note)
        # Only what is on this machine can be shown to be gone, whatever the task asks for.
        return api.run_bundle(bundle, tasks=[task], sandbox="local", keep=True, on_progress=log)
    finally:
        stop.deploying = False


def describe(run: Any, sandboxes: Sandboxes) -> dict[str, object]:
    """The handshake: of the first environment, or else of the bare sandboxes."""
    if run.error is not None:
        raise run.error
    if run.failed_steps:
        raise RuntimeError(f"a step failed: {run.failed_steps[0]}")
    for env in run.context.deployed_envs:
        if getattr(env, "sandbox_id", None):
            token = getattr(env, "control_token", None) or None
            return handshake(env.sandbox_id, env.environment_url, env.mcp_url, token)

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
        raise RuntimeError("the task deploys no environment and no sandbox, so nothing can be held")
    first = next((box for box in bare if box["urls"]), bare[0])
    url = next(iter(first["urls"].values()), None)
    return {**handshake(first["id"], url, None, None), "sandboxes": bare}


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

    result = None
    try:
        result = deploy(bundle, task, stop)
        message = describe(result.runs[0], sandboxes)
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt):
            result = getattr(error, "result", result)
        answer(stdout, {"error": explain(error)})
        return NOTHING_CAME_UP if tear_down(result, sandboxes) else STILL_UP
    answer(stdout, message)
    stop.requests.get()
    return TORN_DOWN if tear_down(result, sandboxes) else STILL_UP


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    # Python restores the default action as it exits, and a late TERM would then hide the status.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(status)
