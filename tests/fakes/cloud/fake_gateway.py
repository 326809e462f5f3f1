"""The tool gateway in front of Modal. It has two accounts, and no route that finds a sandbox."""

import base64
import contextlib
import json
import shutil
import signal
import threading
import time
import uuid
from pathlib import Path
from urllib.parse import parse_qs

from machine import Machine
from server import Reply, Service, main, route

ACCOUNTS = {"gw-token-first": "ours", "gw-token-renewed": "ours", "gw-token-other": "theirs"}
NUMBER = (int, float)
CREATE = {"image": str, "cwd": str, "cpu": NUMBER, "memoryMiB": NUMBER, "timeoutMs": int}
CREATE.update(idleTimeoutMs=int, persistentFilesystem=bool, logicalKey=str)
EXEC = {"execId": str, "command": str, "cwd": str, "timeoutMs": int}
SANDBOX = "/v1/sandboxes/([^/]+)"


def refuse(status, words):
    raise Reply(status, {"error": words})


def members(request, needed, **optional):
    body = request.json
    if request.headers.get("Content-Type") != "application/json" or not isinstance(body, dict):
        refuse(400, "a JSON object is needed")
    for name in {*needed, *body}:
        if not isinstance(body.get(name), {**needed, **optional}.get(name, ())):
            refuse(400, f"{name} is missing, unknown or of the wrong type")
    return body


class Exec:
    def __init__(self, machine, body, deadline):
        self.id, self.deadline = body["execId"], deadline
        self.output, self.result, self.cut = b"", None, None
        self.process = machine.start(["bash", "-c", body["command"]], cwd=body["cwd"], merged=True)
        threading.Thread(target=self.feed, args=[body.get("stdinData")], daemon=True).start()
        threading.Thread(target=self.collect, daemon=True).start()

    def feed(self, text):
        """Without stdinData, stdin stays open: nothing says that the real one closes it."""
        if text is not None:
            with (
                contextlib.suppress(OSError),
                open(self.process.stdin.fileno(), "wb", closefd=False) as pipe,
            ):
                pipe.write(text.encode())
            self.process.stdin.close()

    def take(self, data):
        self.output += data

    def collect(self):
        self.process.follow(self.process.stdout, self.take)
        self.process.ended.wait()
        code = self.process.status
        status = self.cut or ("failed" if code else "completed")
        output = self.output.decode(errors="replace")
        self.result = {"status": status, "output": output, "returncode": code}

    def end(self, why):
        if not self.process.ended.is_set():
            self.cut = self.cut or why
            self.process.signal(signal.SIGKILL, group=True)

    def view(self):
        return {"execId": self.id, **(self.result or {"status": "running"})}


class Sandbox:
    def __init__(self, account, wish, folder):
        self.account, self.wish, self.execs, self.state = account, wish, {}, "running"
        self.born = self.used = time.monotonic()
        self.machine = Machine(folder, home=wish["cwd"])


class Gateway(Service):
    def __init__(self, options):
        super().__init__(options)
        self.sandboxes, self.keys, self.snapshots = {}, {}, {}
        self.logins, self.renewals = {}, 0

    @staticmethod
    def add_options(parser):
        parser.add_argument("--idle", type=float, help="stop a sandbox so long after a request")

    def admit(self, request):
        if not request.route.startswith("/v1/"):
            return
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        request.account = {**ACCOUNTS, **self.logins}.get(token) if scheme == "Bearer" else None
        if not request.account:
            refuse(401, f"no such token: {token}")

    @route("POST", "/api/oauth/token")
    def renew(self, request):
        """The portal's route. A refresh token is good once, and ends the access token before it."""
        is_refresh = parse_qs(request.data.decode()).get("grant_type") == ["refresh_token"]
        given = request.headers.get("x-nous-refresh-token")
        if not is_refresh or given != f"refresh-token-{self.renewals}":
            refuse(400, "invalid_grant")
        self.renewals += 1
        claims = base64.urlsafe_b64encode(json.dumps({"sub": "ours"}).encode()).decode().rstrip("=")
        token = f"gw-token.{claims}.{self.renewals}"
        self.logins = {token: "ours"}
        refresh = f"refresh-token-{self.renewals}"
        return {"access_token": token, "refresh_token": refresh, "expires_in": 900}

    @route("POST", "/expire")
    def expire(self, request):
        self.logins = {}
        return {}

    def find(self, request, name):
        sandbox = self.sandboxes.get(name)
        if not sandbox or sandbox.account != request.account or sandbox.state != "running":
            refuse(404, "no such sandbox")
        sandbox.used = time.monotonic()
        return sandbox

    def find_exec(self, request, name, which):
        return self.find(request, name).execs.get(which) or refuse(404, "no such exec")

    @route("POST", "/v1/sandboxes")
    def create(self, request):
        wish = members(request, CREATE, diskMiB=NUMBER)
        key = request.account, request.headers.get("x-idempotency-key")
        if not key[1] or wish["idleTimeoutMs"] < 300000:
            refuse(400, "it needs an idempotency key, and an idleTimeoutMs of 300000 or more")
        if wish["image"] == "missing":
            refuse(422, "no such image")
        if key not in self.keys:
            name = self.keys[key] = f"sb-{uuid.uuid4().hex[:12]}"
            folder = Path(self.options.folder, name)
            snapshot = self.snapshots.get((request.account, wish["logicalKey"]))
            if snapshot and wish["persistentFilesystem"]:
                shutil.copytree(snapshot, folder, symlinks=True)
            self.sandboxes[name] = Sandbox(request.account, wish, folder)
        if self.sandboxes[self.keys[key]].wish != wish:
            refuse(409, "that key was used with another body")
        return {"id": self.keys[key]}

    @route("POST", SANDBOX + "/execs")
    def start(self, request, name):
        """An execId that comes twice runs twice: nothing says that the real one would notice."""
        sandbox, body = self.find(request, name), members(request, EXEC, stdinData=str)
        try:
            uuid.UUID(body["execId"])
        except ValueError:
            refuse(400, "execId is no UUID")
        deadline = time.monotonic() + self.lasts(body["timeoutMs"] / 1000)
        started = sandbox.execs[body["execId"]] = Exec(sandbox.machine, body, deadline)
        self.changed.wait_for(lambda: started.result, 0.1)
        return Reply(200 if started.result else 202, started.view())

    @route("GET", SANDBOX + "/execs/([^/]+)")
    def poll(self, request, name, which):
        return self.find_exec(request, name, which).view()

    @route("POST", SANDBOX + "/execs/([^/]+)/cancel")
    def cancel(self, request, name, which):
        self.find_exec(request, name, which).end("cancelled")
        return Reply(202, {})

    @route("POST", SANDBOX + "/terminate")
    def terminate(self, request, name):
        sandbox = self.find(request, name)
        body = members(request, {"snapshotBeforeTerminate": bool})
        self.stop(sandbox, "terminated", body["snapshotBeforeTerminate"])
        return {}

    def stop(self, sandbox, state, snapshot):
        sandbox.machine.stop()
        sandbox.state = state
        if snapshot:
            self.snapshots[sandbox.account, sandbox.wish["logicalKey"]] = sandbox.machine.folder

    def tick(self):
        now = time.monotonic()
        for sandbox in self.sandboxes.values():
            wish = sandbox.wish
            idle = self.options.idle or self.lasts(wish["idleTimeoutMs"] / 1000)
            end = min(sandbox.born + self.lasts(wish["timeoutMs"] / 1000), sandbox.used + idle)
            if sandbox.state == "running" and now > end:
                self.stop(sandbox, "expired", wish["persistentFilesystem"])
            for running in sandbox.execs.values():
                if now > running.deadline:
                    running.end("timeout")

    def state(self):
        return [
            {
                "state": one.state,
                "said": [e.output.decode(errors="replace")[:99] for e in one.execs.values()],
            }
            for one in self.sandboxes.values()
        ]


if __name__ == "__main__":
    main(Gateway)
