"""Vercel Sandbox: named sandboxes, their sessions, commands and snapshots.

A token is `token-TEAM` with anything after another dash, or a JWT whose `owner_id` is the team.
Each team has its own sandboxes, whatever `teamId` says, so a stranger's token finds nothing.
"""

import base64
import codecs
import collections
import contextlib
import itertools
import json
import re
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from machine import Machine
from server import Reply, Service, main, route

HOME = "/vercel/sandbox"
NAMED = r"/v2/sandboxes/(?!sessions$|snapshots$)([^/]+)"
SESSION = "/v2/sandboxes/sessions/([^/]+)"
COMMAND = SESSION + "/cmd/([^/]+)"
NDJSON = {"Content-Type": "application/x-ndjson"}
SETTINGS = {"timeout": int, "resources": dict}
CREATE = {"projectId": str, "name": str, "persistent": bool, "tags": dict, "env": dict}
CREATE.update(SETTINGS, snapshotExpiration=int)
RUN = {"command": str, "args": list, "cwd": str, "env": dict, "sudo": bool, "timeout": int}
RUN.update(attachStdin=bool, wait=bool, logs=bool)


def refusal(status, code, message=None):
    return Reply(status, {"error": {"code": code, "message": message or code}})


def demand(condition, message):
    if not condition:
        raise refusal(400, "bad_request", message)


def body_of(request, members, *needed):
    demand(request.headers.get("Content-Type") == "application/json", "the body is not JSON")
    demand(isinstance(request.json, dict), "the body is not an object")
    for name, value in request.json.items():
        demand(type(value) is members.get(name), f"`{name}` is unknown, or has another type")
    demand(set(needed) <= set(request.json), f"it needs {needed}")
    return request.json


def line(record):
    return json.dumps(record).encode() + b"\n"


class Command:
    def __init__(self, service, session, body):
        self.changed, self.log, self.written = service.changed, [], 0
        self.writing = threading.Lock()
        self.view = {"id": service.new_id("cmd"), "name": body["command"], "exitCode": None}
        self.view.update(args=body.get("args", []), cwd=body.get("cwd", HOME))
        self.view.update(sessionId=session.view["id"], startedAt=int(time.time() * 1000))
        argv = [body["command"], *self.view["args"]]
        self.process = session.machine.start(argv, body.get("env"), self.view["cwd"])
        if not body.get("attachStdin"):
            self.process.stdin.close()
        threading.Thread(target=self.run, daemon=True).start()

    def collect(self, name):
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        def take(data, final=False):
            with self.changed:
                if text := decoder.decode(data, final):
                    self.log.append({"stream": name, "data": text})
                self.changed.notify_all()

        self.process.follow(getattr(self.process, name), take)
        take(b"", True)

    def run(self):
        other = threading.Thread(target=self.collect, args=["stderr"], daemon=True)
        other.start()
        self.collect("stdout")
        other.join()
        self.process.ended.wait()
        with self.changed:
            self.view["exitCode"] = self.process.status
            self.changed.notify_all()

    def has_ended(self):
        return self.view["exitCode"] is not None

    def lines(self):
        for index in itertools.count():
            with self.changed:
                while index == len(self.log) and not self.has_ended():
                    self.changed.wait()
            if index == len(self.log):
                return
            yield line(self.log[index])

    def write(self, data, offset, close):
        with self.writing:
            demand(offset is None or offset <= self.written, "the offset leaves a gap")
            data = data[0 if offset is None else self.written - offset :]
            try:
                while data:
                    count = self.process.stdin.write(data)
                    data, self.written = data[count:], self.written + count
            except (OSError, ValueError):
                raise refusal(400, "command_stdin_unavailable") from None
            if close:
                self.process.stdin.close()


class Vercel(Service):
    """A fake of Vercel Sandbox."""

    @staticmethod
    def add_options(parser):
        parser.add_argument("--longest", type=int, default=1440, help="minutes a session may have")
        parser.add_argument("--page", type=int, default=50, help="most items on a page")
        parser.add_argument("--flap", action="store_true", help="every other list is empty")
        parser.add_argument("--cut-logs", type=int, default=0, help="logs to break in mid-line")
        parser.add_argument(
            "--keep-orphans", action="store_true", help="delete no snapshot unasked"
        )

    def __init__(self, options):
        super().__init__(options)
        self.sandboxes, self.sessions, self.snapshots = {}, {}, {}
        self.numbers = itertools.count(1)
        self.listings = collections.Counter()

    def new_id(self, prefix):
        return f"{prefix}_{next(self.numbers)}"

    def admit(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        request.team = token.split("-")[1] if token.startswith("token-") else None
        with contextlib.suppress(IndexError, KeyError, ValueError):
            claims = base64.urlsafe_b64decode(token.split(".")[1] + "==")
            request.team = json.loads(claims)["owner_id"]
        if not request.team:
            raise refusal(403, "forbidden", f"Not authorized: {token}")
        demand(request.query.get("teamId"), "`teamId` is missing")
        demand(len(request.data) <= 1 << 20, "the body is too large")

    def state(self):
        return {
            "sandboxes": [self.show(box)["sandbox"] for box in self.sandboxes.values()],
            "sessions": [session.view for session in self.sessions.values()],
            "snapshots": [s.view for s in self.snapshots.values() if s.view["status"] == "created"],
            "commands": [c.view for s in self.sessions.values() for c in s.commands.values()],
        }

    def tick(self):
        for session in self.sessions.values():
            view, age = session.view, time.monotonic() - session.began
            if view["status"] == "pending":
                view["status"] = "running"
            elif view["status"] == "stopping" or age > self.lasts(view["timeout"] / 1000):
                self.end(session)

    # Sandboxes

    def show(self, box):
        session = box.session.view
        view = {**box.view, "status": session["status"], "currentSessionId": session["id"]}
        return {"sandbox": view, "session": session, "routes": []}

    def named(self, request, name):
        demand(request.query.get("projectId"), "`projectId` is missing")
        if not (box := self.sandboxes.get((request.team, request.query["projectId"], name))):
            raise refusal(404, "not_found", f"Named sandbox '{name}' not found for this project.")
        return box

    def check_length(self, timeout):
        longest = self.options.longest
        demand(1000 <= timeout <= longest * 60000, f"`timeout` should be <= {longest}m")

    def settle(self, view, body):
        timeout = body.get("timeout", view["timeout"])
        vcpus = body.get("resources", view)["vcpus"]
        self.check_length(timeout)
        demand(vcpus in (1, 2, 4, 6, 8), "`vcpus` should be 1, or even and at most 8")
        view.update(timeout=timeout, vcpus=vcpus, memory=vcpus * 2048)

    @route("POST", "/(v2|v3)/sandboxes")
    def create(self, request, version):
        body = body_of(request, {**CREATE, "runtime" if version == "v2" else "image": str})
        demand(body.get("projectId"), "`projectId` is missing")
        name = body.get("name", self.new_id("sandbox"))
        demand(re.fullmatch(r"[\w-]+", name) and len(body.get("tags", {})) <= 5, "bad name or tags")
        demand(body.get("runtime", "node24") in ("node24", "node22", "python3.13"), "bad runtime")
        if body.get("image") == "missing":
            raise refusal(404, "not_found", "Image not found.")
        if (key := (request.team, body["projectId"], name)) in self.sandboxes:
            raise refusal(409, "conflict", f"A sandbox named '{name}' already exists.")
        view = {"timeout": 300000, "vcpus": 2, "persistent": True, "snapshotExpiration": 2592000000}
        view.update({k: v for k, v in body.items() if k not in ("env", "resources")}, name=name)
        self.settle(view, body)
        box = self.sandboxes[key] = SimpleNamespace(key=key, view=view, env=body.get("env"))
        self.boot(box)
        return self.show(box)

    @route("GET", NAMED)
    def get(self, request, name):
        box = self.named(request, name)
        if request.query.get("resume") == "true":
            if box.session.view["status"] == "stopping":
                raise refusal(422, "sandbox_stopping")
            if box.session.view["status"] == "stopped":
                self.boot(box)
        return self.show(box)

    @route("PATCH", NAMED)
    def update(self, request, name):
        box = self.named(request, name)
        self.settle(box.view, body_of(request, SETTINGS))
        return self.show(box)

    @route("DELETE", NAMED)
    def delete(self, request, name):
        box = self.named(request, name)
        self.end(box.session)
        del self.sandboxes[box.key]
        if request.query.get("deleteOrphanSnapshots") == "true" and not self.options.keep_orphans:
            for snapshot in self.snapshots.values():
                if snapshot.box is box:
                    snapshot.view["status"] = "deleted"
        return self.show(box)

    @route("GET", "/v2/sandboxes(?:/(sessions|snapshots))?")
    def listing(self, request, kind):
        query, limit = request.query, int(request.query.get("limit", 20))
        demand(query.get("project") and limit <= 50, "it needs `project`, and a `limit` up to 50")
        demand("namePrefix" not in query or query.get("sortBy") == "name", "it needs sortBy=name")
        pairs = [(box, self.show(box)["sandbox"]) for box in self.sandboxes.values()]
        if kind:
            pairs = [(one.box, one.view) for one in getattr(self, kind).values()]
        items = [
            view
            for box, view in pairs
            if box.key == (request.team, query["project"], query.get("name", box.key[2]))
            and box.key[2].startswith(query.get("namePrefix", ""))
        ]
        first = int(query.get("cursor", 0))
        self.listings[kind] += not first
        if self.options.flap and self.listings[kind] % 2:
            items = []
        last = first + min(limit, self.options.page)
        more = {"count": len(items[first:last]), "next": str(last) if last < len(items) else None}
        return {kind or "sandboxes": items[first:last], "pagination": more}

    # Sessions and snapshots

    def boot(self, box):
        id = self.new_id("sbx")
        folder = Path(self.options.folder, id)
        if hasattr(box, "session"):
            snapshot = self.snapshots.get(box.view.get("currentSnapshotId"))
            if not snapshot or snapshot.view["status"] != "created":
                raise refusal(410, "snapshot_not_found")
            shutil.copytree(snapshot.folder, folder, symlinks=True)
        view = {name: box.view[name] for name in ("timeout", "vcpus", "memory", "projectId")}
        view.update(id=id, status="pending", cwd=HOME, sourceSandboxName=box.key[2])
        box.session = self.sessions[id] = SimpleNamespace(box=box, view=view, commands={})
        box.session.machine = Machine(folder, HOME, box.env)
        box.session.began = time.monotonic()

    def end(self, session):
        if session.view["status"] == "stopped":
            return
        session.machine.stop()
        session.view["status"] = "stopped"
        if session.box.view["persistent"]:
            id = session.box.view["currentSnapshotId"] = self.new_id("snap")
            view = {"id": id, "sourceSessionId": session.view["id"], "status": "created"}
            view.update(region="iad1", sizeBytes=1, createdAt=1, updatedAt=1)
            folder = session.machine.folder
            self.snapshots[id] = SimpleNamespace(box=session.box, view=view, folder=folder)

    def owned(self, request, things, id):
        if id not in things or things[id].box.key[0] != request.team:
            raise refusal(404, "not_found")
        return things[id]

    def live(self, request, id):
        session = self.owned(request, self.sessions, id)
        if session.view["status"] == "stopped":
            raise refusal(410, "sandbox_stopped", "Sandbox has stopped execution.")
        if session.view["status"] == "stopping":
            raise refusal(422, "sandbox_stopping")
        return session

    @route("GET", SESSION)
    def get_session(self, request, id):
        return {"session": self.owned(request, self.sessions, id).view, "routes": []}

    @route("POST", SESSION + "/stop")
    def stop(self, request, id):
        session = self.live(request, id)
        session.view["status"] = "stopping"
        return {"session": session.view}

    @route("POST", SESSION + "/extend-timeout")
    def extend(self, request, id):
        view = self.live(request, id).view
        duration = body_of(request, {"duration": int}, "duration")["duration"]
        self.check_length(view["timeout"] + duration)
        view["timeout"] += duration
        return {"session": view}

    @route("GET", "/v2/sandboxes/snapshots/([^/]+)")
    @route("DELETE", "/v2/sandboxes/snapshots/([^/]+)")
    def snapshot(self, request, id):
        view = self.owned(request, self.snapshots, id).view
        if request.method == "DELETE":
            view["status"] = "deleted"
        return {"snapshot": view}

    # Commands

    def command(self, request, session, id):
        if not (command := self.live(request, session).commands.get(id)):
            raise refusal(404, "not_found")
        return command

    @route("POST", SESSION + "/cmd")
    def run(self, request, id):
        session, body = self.live(request, id), body_of(request, RUN, "command")
        texts = [*body.get("args", []), *body.get("env", {}).values()]
        demand(all(isinstance(text, str) for text in texts), "arguments must be strings")
        command = Command(self, session, body)
        session.commands[command.view["id"]] = command
        first = {"command": dict(command.view)}

        def whole():
            yield line(first)
            yield from (each for each in command.lines() if body.get("logs"))
            yield line({"command": command.view})

        return Reply(200, whole(), NDJSON) if body.get("wait") else first

    @route("GET", SESSION + "/cmd")
    def commands(self, request, id):
        return {"commands": [command.view for command in self.live(request, id).commands.values()]}

    @route("GET", COMMAND)
    def get_command(self, request, session, id):
        command = self.command(request, session, id)
        if request.query.get("wait") == "true":
            self.changed.wait_for(command.has_ended)
        return {"command": command.view}

    @route("GET", COMMAND + "/logs")
    def logs(self, request, session, id):
        lines = self.command(request, session, id).lines()
        if self.options.cut_logs:
            self.options.cut_logs -= 1
            lines = itertools.chain(itertools.islice(lines, 1), [b'{"stream":"stdo'])
        return Reply(200, lines, NDJSON)

    @route("POST", COMMAND + "/stdin")
    def stdin(self, request, session, id):
        command = self.command(request, session, id)
        body = body_of(request, {"data": str, "offset": int, "close": bool})
        data = base64.b64decode(body.get("data", ""), validate=True)
        self.lock.release()
        try:
            command.write(data, body.get("offset"), body.get("close"))
        finally:
            self.lock.acquire()
        return {"command": command.view, "bytesWritten": command.written}

    @route("POST", COMMAND + "/kill")
    def kill(self, request, session, id):
        command = self.command(request, session, id)
        demand(not command.has_ended(), "the command has already finished")
        command.process.signal(body_of(request, {"signal": int}, "signal")["signal"])
        return {"command": command.view}


if __name__ == "__main__":
    main(Vercel)
