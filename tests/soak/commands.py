"""Lanes that start `custody run` or `custody helper` again and again, and end it in every way."""

from __future__ import annotations

import json
import os
import random
import signal
import time
from pathlib import Path

from stage import Stage, dwell, escape, judge
from system import Child, children_of, expect, is_locked, is_zombie, peek, wait_until

# How a run is ended, and the status of its front; None where any will do.
ENDINGS = {
    "exit": 0,
    "TERM": None,
    "stop": None,
    "timeout": 124,
    "memory limit": 124,
    "KILL front": -signal.SIGKILL,
    "KILL keeper": None,
    "KILL both": -signal.SIGKILL,
}
HELPER_ENDINGS = ["exit", "TERM", "stop", "KILL front", "KILL keeper"]
HANDSHAKE = r'echo "{\"run\": \"$CUSTODY_RUN\"}"'


def kill_keeper(front: Child) -> None:
    keeper = children_of(front.pid)[0]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: is_zombie(keeper) or not peek(f"/proc/{keeper}/stat"), "the keeper lived")


def end(stage: Stage, front: Child, ending: str, run: str, folder: Path) -> None:
    if ending in ("exit", "memory limit"):
        front.input.close()
    elif ending == "TERM":
        front.signal(signal.SIGTERM)
    elif ending == "stop":
        expect(stage.custody("stop", run, folder=folder) == 0, "custody stop failed")
    elif ending == "KILL front":
        front.signal(signal.SIGKILL)
    elif ending == "KILL keeper":
        kill_keeper(front)
    elif ending == "KILL both":
        front.signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in peek(f"/proc/{front.pid}/stat"), "the front did not stop")
        kill_keeper(front)
        front.signal(signal.SIGKILL)


def play(stage: Stage, command: str, options: list[str], ending: str, folder: Path) -> None:
    script = f"{escape()} >&2 && {HANDSHAKE} && cat"
    if ending == "memory limit":
        script += " && consume 200 0 && sleep 60"
    words = ["custody", command, "--receipt=receipt", *options, "--", "sh", "-c", script]
    front = stage.start(words, folder)
    with front.output:
        line = front.output.readline()
        if ending != "timeout":
            expect(line and is_locked(folder / "lock"), "the escape did not start")
            run = json.loads(line)["run"]
            time.sleep(dwell())
            end(stage, front, ending, run, folder)
        status = front.wait()
    expect(status not in (123, 125) and ENDINGS[ending] in (None, status), f"it exited {status}")
    if ending == "KILL both":
        # In a PID namespace, one more of custody's processes has still to die.
        wait_until(lambda: sweep(stage, run, folder), "no sweep finished it")
    wait_until((folder / "receipt").exists, "there is no receipt")
    (folder / "lock").touch()  # a timeout may have come before the escape
    judge(folder, json.loads(peek(folder / "receipt")))


def sweep(stage: Stage, run: str, folder: Path) -> bool:
    stage.custody("sweep", run, folder=folder)
    return (folder / "receipt").exists()


def lane(stage: Stage) -> None:
    while stage.goes_on():
        command = random.choice(["run", "run", "helper"])
        ending = random.choice(HELPER_ENDINGS if command == "helper" else list(ENDINGS))
        options = stage.draw_options()
        if ending == "KILL both" and "--contain=subreaper" in options:
            continue  # rightly unverified, and leaves its entry
        if ending == "memory limit":
            if "--memory=64M" not in stage.usable:
                continue
            options = [each for each in options if "--memory" not in each] + ["--memory=16M"]
        if ending == "timeout":
            options.append(f"--timeout={dwell():.1f}")
        with stage.one_run(f"{command}, {ending}", options) as folder:
            play(stage, command, options, ending, folder)
