#!/usr/bin/env python3
"""A sandbox backend whose sandbox is a fresh folder. It isolates nothing. See docs/plugins.md.

install folder_backend.py ~/.local/bin/custody-backend-folder
custody sandbox folder --set root=/var/tmp -- pwd
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
from typing import Any

Message = dict[str, Any]


def word(value: str | list[int]) -> str:
    """Text that is not UTF-8 comes as an array of bytes."""
    return os.fsdecode(value.encode() if isinstance(value, str) else bytes(value))


def pairs(words: list[str | list[int]]) -> dict[str, str]:
    return dict(word(pair).split("=", 1) for pair in words)


def root(request: Message) -> str:
    settings = pairs(request["settings"].get("set", []))
    path = settings.pop("root", os.environ.get("TMPDIR", "/tmp"))
    if settings:
        raise ValueError(f"--set {min(settings)} is unknown; there is only root")
    if not os.access(path, os.W_OK | os.X_OK):
        raise ValueError(f"cannot write in {path}; choose another folder with --set root=DIR")
    return os.path.abspath(path)


def folder(sandbox: Message) -> str:
    return os.path.join(sandbox["handle"]["root"], sandbox["name"])


def describe(request: Message) -> Message:
    # No "cancel": the commands are this program's descendants, so custody can end them itself.
    return {"options": ["set", "persist"], "operations": ["prepare"]}


def check(request: Message) -> Message:
    return {"detail": f"makes folders in {root(request)}"}


def prepare(request: Message) -> Message:
    """A sweep gets no settings, so all that it needs goes into the handle."""
    return {"handle": {"root": root(request)}}


def create(request: Message) -> Message:
    path = folder(request["sandbox"])
    os.makedirs(path, 0o700, exist_ok=request["sandbox"]["role"] != "own")
    if os.lstat(path).st_uid != os.geteuid():
        raise ValueError(f"{path} is someone else's")
    return {"scratch": path}


def execute(request: Message) -> Message:
    # The command gets these too, and this process must live to say how it took them.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    command = subprocess.Popen(
        [word(argument) for argument in request["wrapped_argv"]],
        cwd=folder(request.get("files", request["sandbox"])),
        env={**os.environ, **pairs(request["env"])},
    )
    for number in signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda received, _: command.send_signal(received))
    status = command.wait()
    return {"status": status if status >= 0 else 128 - status}


def destroy(request: Message) -> Message:
    if look(request)["state"] == "present":
        shutil.rmtree(folder(request["sandbox"]))
    return {}


def look(request: Message) -> Message:
    try:
        os.lstat(folder(request["sandbox"]))
    except FileNotFoundError:
        # Settled, since a mkdir cannot take effect after the process that called it has gone.
        return {"state": "gone", "settled": True}
    return {"state": "present"}


OPERATIONS = {
    "describe": describe,
    "check": check,
    "prepare": prepare,
    "create": create,
    "exec": execute,
    "destroy": destroy,
    "look": look,
}


def main() -> None:
    with open(3, "rb", closefd=False) as channel:
        request = json.load(channel)
    try:
        reply = OPERATIONS[sys.argv[1]](request)
    except (OSError, ValueError) as problem:
        reply = {"error": str(problem)}
    with open(3, "w") as channel:
        print(json.dumps({"version": 1, **reply}), file=channel)


if __name__ == "__main__":
    main()
