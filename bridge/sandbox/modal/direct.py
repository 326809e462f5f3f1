"""The sandbox plugin for Modal, on Modal's own SDK. docs/plugins.md has the protocol.

custody carries this file inside itself, and direct.c stands in for `describe`. A handle has:

    server, environment, workspace   where it is
    salt, made_with                  a digest of the credentials that made it
    since                            when it was about to be created
    id                               the sandbox's, once that is known
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import math
import os
import queue
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NoReturn
from urllib.parse import urlsplit

Message = dict[str, Any]

APP = "custody"
NAME_TAG, ROLE_TAG = "custody-sandbox", "custody-role"
VOLUME_SUFFIX, VOLUME_PATH = "-files", "/workspace"
DEFAULT_IMAGE = "python:3.12-slim"
DEFAULT_TTL, LONGEST_TTL = 3600, 86400
CREDENTIALS = "token_secret", "access_token", "oauth_refresh_token"
ENDING_SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM

# In seconds. The SDK would wait for a silent service for ever.
PATIENCE = {"check": 30, "prepare": 30, "list": 50, "look": 12, "destroy": 15, "exec": 600}
STOPPING_PATIENCE = 8
CREATE_HORIZON = 3600  # custody has given a create up after half of this

# A daemon can keep the streams open, so a mark on each says where the command's output ends.
MARK_THE_END = (
    'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); s=$?; printf %s "$0"; printf %s "$0" >&3; '
    "exit $s"
)

speaking = threading.Lock()


def say(message: Message) -> None:
    with open(3, "w", closefd=False) as channel:
        print(json.dumps(message), file=channel)


def finish(reply: Message) -> NoReturn:
    """Exits at once, since the SDK's threads may be waiting for the service."""
    speaking.acquire()
    say({"version": 1, **reply})
    os._exit(0)


def on_ending(handler: signal.Handlers) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, handler)


def give_up_after(seconds: float) -> threading.Timer:
    timer = threading.Timer(seconds, finish, [{"error": f"Modal gave no answer in {seconds}s"}])
    timer.start()
    return timer


# The import is slow, and a create that is ended during it is known to have made nothing.
if sys.argv[1] == "create":
    say({"progress": "", "settled": True})
on_ending(signal.SIG_DFL)
warnings.simplefilter("ignore")
logging.disable()
try:
    import modal
    from modal import exception as errors
    from modal.config import config
except ImportError as missing:
    finish(
        {
            "error": f"{sys.executable} cannot import Modal's SDK: {missing} (install it with "
            "`pipx install modal`, or set CUSTODY_MODAL_PYTHON to a Python that has it)"
        }
    )
except Exception as unusable:
    finish({"error": f"Modal's SDK does not start: {unusable}"})

DENIALS = errors.AuthError, errors.PermissionDeniedError
REFUSALS = (*DENIALS, errors.InvalidError, errors.NotFoundError, errors.ResourceExhaustedError)


class Problem(Exception):
    pass


def explain(problem: Exception) -> str:
    if isinstance(problem, DENIALS):
        return f"Modal refuses the credentials: {problem} (see `modal token new`)"
    return str(problem) if isinstance(problem, Problem) else f"{type(problem).__name__}: {problem}"


def text(value: str | list[int], what: str) -> str:
    if isinstance(value, str):
        return value
    raise Problem(f"Modal cannot pass on {what}, which is not UTF-8")


# Where a sandbox is


def digest(salt: str) -> str:
    secret = "".join(config.get(key) or "" for key in CREDENTIALS)
    return hashlib.sha256(f"{salt}\n{secret}".encode()).hexdigest()[:24] if secret else ""


def has_same_token(handle: Message) -> bool:
    return bool(handle["made_with"]) and digest(handle["salt"]) == handle["made_with"]


def name_of(kind: str) -> str:
    """Of the current Workspace or Environment. Empty if the SDK or the service does not tell."""
    try:
        return getattr(modal, kind).from_context().hydrate().name or ""
    except (AttributeError, errors.UnimplementedError):
        return ""


def current_place() -> Message:
    server, salt = config.get("server_url"), os.urandom(8).hex()
    for url in map(urlsplit, map(str.strip, server.split(","))):
        if url.scheme == "http" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise Problem(f"plain http is for loopback only, and Modal's server is {server}")
    return {
        "server": server,
        "workspace": name_of("Workspace"),
        "environment": config.get("environment") or name_of("Environment"),
        "salt": salt,
        "made_with": digest(salt),
    }


def go_to(handle: Message) -> None:
    """Credentials go only to the recorded server, and only those that are meant for it."""
    if config.get("server_url") != handle["server"] and not has_same_token(handle):
        raise Problem(
            f"the sandbox is at {handle['server']}, and the credentials here are not for that "
            "address (set those that it was made with)"
        )
    os.environ.update(MODAL_SERVER_URL=handle["server"], MODAL_ENVIRONMENT=handle["environment"])


def require_same_workspace(handle: Message) -> None:
    if not has_same_token(handle) and name_of("Workspace") != (handle["workspace"] or None):
        raise Problem(
            f"it is in the workspace '{handle['workspace']}', and the credentials here are not "
            "known to be for that one (set those that it was made with)"
        )


def find_by_name(name: str) -> modal.Sandbox | None:
    with contextlib.suppress(errors.NotFoundError):
        try:
            box = modal.Sandbox.from_name(APP, name, include_terminated=True)
        except TypeError:  # an older SDK, which finds only those that are running
            box = modal.Sandbox.from_name(APP, name)
        if box.get_tags().get(NAME_TAG) != name:
            raise Problem(f"the sandbox named {name} lacks custody's tag, so it is left alone")
        return box
    return None


def find(sandbox: Message) -> modal.Sandbox | None:
    """Its `returncode` is fresh. None only if the right workspace does not have it."""
    with contextlib.suppress(errors.NotFoundError):
        if "id" in sandbox["handle"]:
            known = modal.Sandbox.from_id(sandbox["handle"]["id"])
            known.poll()
            return known
    require_same_workspace(sandbox["handle"])
    if box := find_by_name(sandbox["name"]):
        box.poll()
    return box


def volume_of(store: Message, create: bool = False) -> modal.Volume:
    require_same_workspace(store["handle"])
    volume = modal.Volume.from_name(store["name"] + VOLUME_SUFFIX, create_if_missing=create)
    volume.hydrate()
    return volume


# Making one


def limits(settings: Message) -> Message:
    if settings.get("ttl", DEFAULT_TTL) > LONGEST_TTL:
        raise Problem("--ttl can be at most 24h on Modal")
    if settings.get("network", "none") != "none":
        raise Problem("Modal has no networks to choose from: --network can only be none")
    chosen = {"timeout": settings.get("ttl", DEFAULT_TTL), "block_network": "network" in settings}
    if "cpus" in settings:
        chosen["cpu"] = (float(settings["cpus"]),) * 2
    if "memory" in settings:
        chosen["memory"] = (math.ceil(settings["memory"] / 2**20),) * 2
    return chosen


def image_of(settings: Message) -> modal.Image:
    name = text(settings.get("image", DEFAULT_IMAGE), "--image")
    if name.split() != [name]:  # it becomes a line of a Dockerfile
        raise Problem(f"--image {name!r} is not the name of an image")
    # An image's own entrypoint would get the sandbox's first command, and need not run it.
    return modal.Image.from_registry(name).entrypoint([])


def check(request: Message) -> Message:
    place = current_place()
    modal.Client.from_env().hello()
    where = "workspace {workspace}, environment {environment}, at {server}".format(**place)
    return {"detail": f"direct, with modal {modal.__version__}: {where}"}


def prepare(request: Message) -> Message:
    limits(request["settings"])
    image_of(request["settings"])
    place = request["files"]["handle"] if "files" in request else current_place()
    return {"handle": {**place, "since": int(time.time())}}


def create(request: Message) -> Message:
    sandbox, settings = request["sandbox"], request["settings"]
    name, handle = sandbox["name"], sandbox["handle"]
    options = limits(settings)
    if "files" in request:
        options.update(volumes={VOLUME_PATH: volume_of(request["files"])}, workdir=VOLUME_PATH)
    if sandbox["role"] == "own":
        app = modal.App.lookup(APP, create_if_missing=True)
        options.update(app=app, image=image_of(settings).build(app))
    on_ending(signal.SIG_IGN)
    say({"progress": "", "settled": False})
    try:
        if sandbox["role"] == "files":
            volume_of(sandbox, create=True)
            return {}
        tags = {NAME_TAG: name, ROLE_TAG: "own"}
        box = modal.Sandbox.create("sleep", str(2 * LONGEST_TTL), name=name, tags=tags, **options)
        return {"handle": {**handle, "id": box.object_id}}
    except Exception as problem:
        with contextlib.suppress(Exception):
            if found := find_by_name(name):
                return {"handle": {**handle, "id": found.object_id}}
        return {"error": explain(problem), "settled": isinstance(problem, (*REFUSALS, Problem))}


# Commands


def write_all(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        with contextlib.suppress(BlockingIOError):
            data = data[os.write(fd, data) :]


def copy_output(stream: Iterable[bytes], fd: int, mark: bytes) -> bool:
    """Returns whether it came to the mark, whose first byte is nowhere else in it."""
    held = b""
    for piece in stream:
        data, marked, _ = (held + piece).partition(mark)
        start = data.rfind(mark[:1], -len(mark))
        held = data[start:] if not marked and start >= 0 and mark.startswith(data[start:]) else b""
        write_all(fd, data[: len(data) - len(held)])
        if marked:
            return True
    write_all(fd, held)
    return False


def copy_input(stdin: modal.io_streams.StreamWriter) -> None:
    # These are how the service says that the command no longer reads.
    with contextlib.suppress(errors.InvalidError, errors.NotFoundError):
        while select.select([0], [], []) and (data := os.read(0, 1 << 20)):
            stdin.write(data)
            stdin.drain()
        stdin.write_eof()
        stdin.drain()


def converse(process: modal.container_process.ContainerProcess[bytes], mark: bytes) -> bool:
    """Returns whether both outputs came to their marks."""
    outcomes: queue.Queue[bool | Exception] = queue.Queue()

    def attempt(copy: Callable[..., bool | None], *arguments: object) -> None:
        try:
            if (outcome := copy(*arguments)) is not None:
                outcomes.put(outcome)
        except Exception as problem:
            outcomes.put(problem)

    for job in (
        (copy_input, process.stdin),
        (copy_output, process.stdout, 1, mark),
        (copy_output, process.stderr, 2, mark),
    ):
        threading.Thread(target=attempt, args=job, daemon=True).start()
    whole = True
    for _ in range(2):
        if isinstance(outcome := outcomes.get(), Exception):
            raise outcome
        whole = whole and outcome
    return whole


def require_running(box: modal.Sandbox) -> None:
    if (code := box.poll()) == 124:
        raise Problem("the sandbox has expired (Modal cannot put that off: give a longer --ttl)")
    if code is not None:
        raise Problem(f"the sandbox has ended, with status {code}")


def execute(request: Message) -> Message:
    box = modal.Sandbox.from_id(request["sandbox"]["handle"]["id"])
    env: dict[str, str | None] = {}
    for setting in request["env"]:
        name, _, env[name] = text(setting, "a variable of --env").partition("=")
    mark = "\x1e" + os.urandom(16).hex()
    argv = "/bin/sh", "-c", MARK_THE_END, mark, *request["text_argv"]
    on_ending(signal.SIG_IGN)
    try:
        process = box.exec(*argv, env=env, text=False)
        request["deadline"].cancel()
        is_whole = converse(process, mark.encode())
    except Exception:
        give_up_after(PATIENCE["look"])
        require_running(box)
        raise
    give_up_after(PATIENCE["check"])
    if not is_whole:
        require_running(box)
    return {"status": process.wait()}


def cancel(request: Message) -> Message:
    on_ending(signal.SIG_IGN)
    box = modal.Sandbox.from_id(request["sandbox"]["handle"]["id"])
    if box.poll() is not None:
        return {"state": "gone"}
    status = box.exec("/bin/sh", "-c", request["script"]).wait()
    return {"state": {0: "claimed_gone", 1: "present"}.get(status, "unknown")}


# Removing it


def destroy(request: Message) -> Message:
    sandbox = request["sandbox"]
    if sandbox["role"] == "files":
        require_same_workspace(sandbox["handle"])
        modal.Volume.objects.delete(sandbox["name"] + VOLUME_SUFFIX, allow_missing=True)
    elif (box := find(sandbox)) and box.returncode is None:
        box.terminate()
        deadline = time.monotonic() + STOPPING_PATIENCE
        while box.poll() is None:
            if time.monotonic() > deadline:
                raise Problem("Modal agreed to terminate it, and it is still running")
            time.sleep(0.2)
    return {}


def look(request: Message) -> Message:
    sandbox = request["sandbox"]
    if sandbox["role"] == "files":
        with contextlib.suppress(errors.NotFoundError):
            volume_of(sandbox)
            return {"state": "present"}
    elif box := find(sandbox):
        if box.returncode is None:
            return {"state": "present"}
        return {"state": "gone", "settled": True, "detail": f"it ended with {box.returncode}"}
    age = time.time() - sandbox["handle"].get("since", 0)
    return {"state": "gone", "settled": age > CREATE_HORIZON, "detail": "Modal does not have it"}


def list_all(request: Message) -> Message:
    place = current_place()
    for volume in modal.Volume.objects.list():
        if volume.name and volume.name.endswith(VOLUME_SUFFIX):
            name = volume.name.removesuffix(VOLUME_SUFFIX)
            say({"found": {"name": name, "role": "files", "handle": place}})
    try:
        app = modal.App.lookup(APP)
    except errors.NotFoundError:
        return {}
    for box in modal.Sandbox.list(app_id=app.app_id, tags={ROLE_TAG: "own"}):
        handle = {**place, "id": box.object_id}
        say({"found": {"name": box.get_tags().get(NAME_TAG, ""), "role": "own", "handle": handle}})
    return {}


OPERATIONS = {
    "check": check,
    "prepare": prepare,
    "create": create,
    "exec": execute,
    "cancel": cancel,
    "destroy": destroy,
    "look": look,
    "list": list_all,
}


def main(operation: str) -> NoReturn:
    with open(3, "rb", closefd=False) as channel:
        request = json.load(channel)
    if operation in PATIENCE:
        request["deadline"] = give_up_after(PATIENCE[operation])
    try:
        if handle := request.get("sandbox", {}).get("handle"):
            go_to(handle)
        finish(OPERATIONS[operation](request))
    except Exception as problem:
        finish({"error": explain(problem)})


main(sys.argv[1])
