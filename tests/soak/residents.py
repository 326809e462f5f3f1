"""A `custody serve` and a `custody batch` that last the whole soak, where things can pile up."""

from __future__ import annotations

import collections
import json
import queue
import random
import signal
import threading
import time
from pathlib import Path
from typing import Any

from commands import HANDSHAKE
from stage import Stage, dwell, escape, judge
from system import (
    PATIENCE,
    children_of,
    count_descriptors,
    expect,
    is_locked,
    is_zombie,
    peek,
    wait_until,
)

ZOMBIE_SECONDS = 30


class Server:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.child = stage.start(["custody", "serve"])
        self.events: dict[str, queue.SimpleQueue[dict[str, Any]]] = {}
        expect("hello" in self.child.output.readline(), "the server did not start")
        threading.Thread(target=self.listen, daemon=True).start()
        self.play_one()
        self.idle_descriptors = self.count_when_idle()

    def listen(self) -> None:
        for line in self.child.output:
            event = json.loads(line)
            self.events[event["id"]].put(event)

    def send(self, op: str, name: str, **more: object) -> None:
        self.child.input.write(json.dumps({"op": op, "id": name, **more}).encode() + b"\n")

    def receive(self, name: str, wanted: str) -> dict[str, Any]:
        while (event := self.events[name].get(timeout=PATIENCE))["event"] != wanted:
            expect(event["event"] not in ("error", "released"), f"before {wanted}: {event}")
        return event

    def play(self, options: list[str], op: str, folder: Path) -> None:
        name = folder.name
        self.events[name] = queue.SimpleQueue()
        given = {key[2:]: value or True for key, _, value in (o.partition("=") for o in options)}
        command = random.choice(["run", "helper"])
        then = f"{HANDSHAKE} && cat" if command == "helper" else ": >up && exec sleep 600"
        self.send(
            "start",
            name,
            command=command,
            argv=["sh", "-c", f"{escape()} >&2 && {then}"],
            options={**given, "cwd": str(folder)},
            secrets=[f"secret-of-{name}"],
            stderr=str(folder / "log"),
        )
        if command == "helper":
            self.receive(name, "handshake")
        else:
            wait_until((folder / "up").exists, "the command did not start")
        expect(is_locked(folder / "lock"), "the escape did not start")
        time.sleep(dwell())
        self.send(op, name)
        judge(folder, self.receive(name, "released")["receipt"])
        del self.events[name]

    def play_one(self) -> None:
        options = self.stage.draw_options()
        op = random.choice(["release", "cancel"])
        with self.stage.one_run(f"serve, {op}", options) as folder:
            self.play(options, op, folder)

    def lane(self) -> None:
        while self.stage.goes_on():
            self.play_one()

    def count_when_idle(self) -> int:
        pid = self.child.pid
        wait_until(lambda: not children_of(pid), "an idle server has a child or a zombie")
        # An answer shows that it is done with the last run.
        self.events["idle"] = queue.SimpleQueue()
        self.send("tail", "idle")
        self.receive("idle", "error")
        return count_descriptors(pid)

    def finish(self) -> str:
        before, after = self.idle_descriptors, self.count_when_idle()
        expect(after == before, f"the server went from {before} descriptors to {after}")
        self.child.input.close()
        expect(self.child.wait() == 0, "the server failed")
        return f"the idle server had {before} descriptors before, and {after} after"


class Batch:
    """Each trial takes its slot's lock, and so fails if something of the last one still lives."""

    def __init__(self, stage: Stage, jobs: int) -> None:
        self.stage = stage
        self.descriptors: dict[int, list[int]] = collections.defaultdict(list)
        self.zombies: dict[int, float] = {}
        with (stage.folder / "trials.jsonl").open("w") as file:
            for _ in range(50):
                # A trial in a PID namespace would have its slot started afresh.
                options = (o.partition("=") for o in stage.draw_options() if "pidns" not in o)
                trial = {key[2:]: value or True for key, _, value in options}
                leave = f'cd "$TMPDIR" && {escape()} && sleep {dwell():.1f}'
                trial["command"] = f'exec 9>"slot-$CUSTODY_SLOT" && flock -n 9 && {leave}'
                print(json.dumps(trial), file=file)
        words = ["--quiet", "--out=batch", f"--jobs={jobs}", "--repeat=100000", "trials.jsonl"]
        self.child = stage.start(["custody", "batch", *words])

    def sample(self) -> None:
        guards = children_of(self.child.pid)
        own = [self.child.pid, *guards, *(pid for each in guards for pid in children_of(each))]
        for pid in own:
            self.descriptors[pid].append(count_descriptors(pid))
        now = time.monotonic()
        dead = [pid for each in own for pid in children_of(each) if is_zombie(pid)]
        self.zombies = {pid: self.zombies.get(pid, now) for pid in dead}
        oldest = min(self.zombies.values(), default=now)
        expect(now - oldest < ZOMBIE_SECONDS, "the batch does not reap a zombie")

    def finish(self) -> str:
        self.child.signal(signal.SIGTERM)
        status = self.child.wait()
        expect(status in (128 + signal.SIGTERM, -signal.SIGTERM), f"the batch exited {status}")
        for line in peek(self.stage.folder / "batch/results.jsonl").splitlines():
            result = json.loads(line)
            expect(result["outcome"] == "passed" and result["leaks"], f"a trial gave {line}")
            self.stage.tally["batch"] += 1
        for counts in self.descriptors.values():
            if third := len(counts) // 3:
                early, late = max(counts[:third]), min(counts[-third:])
                expect(late <= early or third < 10, f"{early} descriptors grew to {late}")
        most = max(max(counts) for counts in self.descriptors.values())
        return f"the batch's {len(self.descriptors)} processes had at most {most} descriptors each"
