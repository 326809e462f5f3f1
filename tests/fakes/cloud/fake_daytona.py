"""Daytona's REST API, under /api, and the toolbox of each sandbox, under /toolbox.

The keys `key-of-acme` and `second-key-of-acme`, and the JWT `jwt-of-acme`, are of one organization;
`key-of-rival` is of another. An image with "broken" in its name fails to build, and a sandbox of
one with "undying" in its name fails to be deleted.
"""

import json
import re
import shlex
import threading
import time
import uuid
from pathlib import Path

from machine import Machine
from server import Reply, Service, main, route

KEYS = {"key-of-acme": "acme", "second-key-of-acme": "acme", "key-of-rival": "rival"}
JWT = "jwt-of-acme"
CREATE = {
    **dict.fromkeys(["name", "snapshot", "user", "target"], str),
    **dict.fromkeys(["env", "labels", "buildInfo"], dict),
    **dict.fromkeys(["public", "networkBlockAll"], bool),
    **dict.fromkeys(["volumes"], list),
    **dict.fromkeys(["cpu", "memory", "disk", "autoStopInterval", "autoDeleteInterval"], int),
}
LIMITS = {"cpu": 4, "memory": 8, "disk": 10}
STEP = 0.1  # seconds in each passing state
NEXT = {
    "pending_build": "creating",
    "creating": "started",
    "starting": "started",
    "stopping": "stopped",
    "destroying": "destroyed",
}
BOX = "/api/sandbox/([^/]+)"
TOOLS = "/toolbox/([^/]+)/process"
SESSION = TOOLS + "/session/([^/]+)"
COMMAND = SESSION + "/command/([^/]+)"

# How a session's shell runs a command: its output is logged a line at a time, and its stdin never
# ends. The exit code can appear before the last of the output.
RUN = r"""
cd {folder}; mkfifo in 1 2; cd - >/dev/null
for n in 1 2; do
    while IFS= read -r text || [ -n "$text" ]; do printf "\\$n\\$n\\$n%s\n" "$text"; done \
        <{folder}/$n >>{folder}/log &
done
{{ . {folder}/command; }} <>{folder}/in >{folder}/1 2>{folder}/2
echo $? >{folder}/new; mv {folder}/new {folder}/code; wait
"""
END_SESSION = """
below() { for child in $(cat /proc/$1/task/*/children); do below $child; echo $child; done; }
kill -9 $(below $0) -$0
"""


def refuse(status, message):
    return Reply(status, {"statusCode": status, "error": "Error", "message": message})


def members(request, types, *needed):
    if not isinstance(request.json, dict) or "json" not in request.headers.get("Content-Type", ""):
        raise refuse(400, "the body must be a JSON object")
    for name, value in request.json.items():
        if type(value) is not types.get(name):
            raise refuse(400, f"{name} is unknown, or of the wrong type")
    if missing := set(needed) - set(request.json):
        raise refuse(400, f"{missing} is required")
    return request.json


class Box:
    def __init__(self, folder, organization, asked):
        self.id = str(uuid.uuid4())
        self.folder = Path(folder, self.id)
        self.organization, self.asked = organization, asked
        self.name = asked.get("name", self.id)
        self.image = asked.get("buildInfo", {}).get("dockerfileContent", "")
        self.machine, self.sessions, self.reason = None, {}, None
        self.enter("pending_build" if self.image else "creating", "started")

    def enter(self, state, desired=None):
        self.state, self.since = state, time.monotonic()
        self.desired = desired or self.desired
        if state == "started":
            self.machine = Machine(self.folder, env=self.asked.get("env"))
        elif self.machine and state not in NEXT:
            self.machine.stop()
            self.machine, self.sessions = None, {}

    def advance(self):
        if self.state == "pending_build" and "broken" in self.image:
            self.reason = "pull access denied"
            self.enter("build_failed")
        elif self.state == "destroying" and "undying" in self.image:
            self.reason = "the runner does not answer"
            self.enter("error")
        else:
            self.enter(NEXT[self.state])

    def delete(self):
        self.name = f"DESTROYED_{self.name}_{int(time.time() * 1000)}"
        self.enter("destroying", "destroyed")

    @property
    def hidden(self):
        return self.desired == "destroyed" and self.state != "destroying"

    def file(self, command, name):
        return self.folder / "tmp/.toolbox" / command / name


class Daytona(Service):
    __doc__ = __doc__

    def __init__(self, options):
        super().__init__(options)
        self.boxes = []

    @staticmethod
    def add_options(parser):
        parser.add_argument("--page", type=int, default=100, help="the most items on a page")
        parser.add_argument("--toolbox", help="the address to give for the toolbox")
        parser.add_argument("--lifespan", action="store_true", help="as if there were a cap on it")

    def admit(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        request.organization = KEYS.get(token)
        if token == JWT:
            request.organization = request.headers.get("X-Daytona-Organization-ID")
            if request.organization != "acme":
                raise refuse(403, "not a member of that organization")
        if not request.organization:
            raise refuse(401, f"Invalid credentials: {token}")

    def tick(self):
        for box in self.boxes:
            age = time.monotonic() - box.since
            idle = self.lasts(60 * box.asked.get("autoStopInterval", 15))
            kept = self.lasts(60 * box.asked.get("autoDeleteInterval", -1))
            if box.state in NEXT and age > STEP:
                box.advance()
            elif box.state == "started" and 0 < idle < age:
                box.enter("stopping", "stopped")
            elif box.state == "stopped" and 0 <= kept < age:
                box.delete()

    def state(self):
        return [{**self.describe(box), "sessions": len(box.sessions)} for box in self.boxes]

    def describe(self, box):
        return {
            **{"user": "daytona", "env": {}, "labels": {}, "target": "us", "kvm": False},
            **{"public": False, "networkBlockAll": False},
            **{"cpu": 1, "gpu": 0, "memory": 1, "disk": 3},
            **{name: value for name, value in box.asked.items() if name != "buildInfo"},
            **{"id": box.id, "name": box.name, "organizationId": box.organization},
            **{"state": box.state, "desiredState": box.desired, "errorReason": box.reason},
            "toolboxProxyUrl": (self.options.toolbox or f"{self.url}/toolbox").replace(
                "PORT", self.url.rpartition(":")[2]
            ),
            "autoDestroyAt": "2099-01-01T00:00:00Z" if self.options.lifespan else None,
        }

    def visible(self, request):
        return [box for box in self.boxes if box.organization == request.organization]

    def find(self, request, word):
        for box in self.visible(request):
            if word in (box.id, box.name) and not box.hidden:
                return box
        raise refuse(404, f"Sandbox with ID or name {word} not found")

    def settled(self, request, word):
        box = self.find(request, word)
        if box.state in NEXT and box.state != "pending_build":
            raise refuse(409, "State change in progress")
        return box

    @route("GET", "/api/api-keys/current")
    def key(self, request):
        return {"name": "a key", "value": "***", "permissions": [], "userId": "someone"}

    @route("POST", "/api/sandbox")
    def create(self, request):
        asked = members(request, CREATE)
        for name in set(LIMITS) & set(asked):
            if "buildInfo" not in asked:
                raise refuse(400, "Cannot specify Sandbox resources when using a snapshot")
            if not 0 < asked[name] <= LIMITS[name]:
                raise refuse(400, f"{name} exceeds the maximum of {LIMITS[name]} per sandbox")
        if any(box.name == asked.get("name") for box in self.visible(request)):
            raise refuse(409, "Sandbox with that name already exists")
        self.boxes.append(Box(self.options.folder, request.organization, dict(asked)))
        return self.describe(self.boxes[-1])

    @route("GET", "/api/sandbox")
    def listing(self, request):
        query = request.query
        labels = json.loads(query.get("labels", "{}")).items()
        with_errors = query.get("includeErroredDeleted") == "true"
        found = [
            self.describe(box)
            for box in self.visible(request)
            if labels <= box.asked.get("labels", {}).items()
            and (not box.hidden or (with_errors and box.state == "error"))
        ]
        first = int(query.get("cursor", 0))
        end = first + min(int(query.get("limit", 100)), self.options.page)
        return {"items": found[first:end], "nextCursor": str(end) if found[end:] else None}

    @route("GET", BOX)
    def get(self, request, word):
        return self.describe(self.find(request, word))

    @route("DELETE", BOX)
    def delete(self, request, word):
        box = self.settled(request, word)
        box.delete()
        return self.describe(box)

    @route("POST", BOX + "/(start|stop)")
    def switch(self, request, word, order):
        box = self.settled(request, word)
        if box.state != ("stopped" if order == "start" else "started"):
            raise refuse(400, f"Sandbox is {box.state}")
        box.enter(*(("starting", "started") if order == "start" else ("stopping", "stopped")))
        return self.describe(box)

    @route("POST", BOX + r"/autostop/(\d+)")
    def set_timer(self, request, word, minutes):
        box = self.find(request, word)
        box.asked["autoStopInterval"] = int(minutes)
        return self.describe(box)

    def running(self, request, word):
        box = self.find(request, word)
        if box.id != word or box.state != "started":
            raise refuse(400, "Is the Sandbox started?")
        box.since = time.monotonic()
        return box

    def session(self, request, word, name, command=None):
        box = self.running(request, word)
        if name not in box.sessions or (command and command not in box.sessions[name][1]):
            raise refuse(404, "session or command not found")
        return box, *box.sessions[name]

    def wait_for(self, process, seconds):
        self.lock.release()
        try:
            return process.ended.wait(seconds)
        finally:
            self.lock.acquire()

    @route("POST", TOOLS + "/execute")
    def execute(self, request, word):
        asked = members(request, {"command": str, "timeout": int, "cwd": str}, "command")
        machine = self.running(request, word).machine
        process = machine.start(["bash"], cwd=asked.get("cwd"), merged=True)
        with process.stdin:
            process.stdin.write(asked["command"].encode())
        output = []
        reader = threading.Thread(target=process.follow, args=[process.stdout, output.append])
        reader.start()
        if not self.wait_for(process, asked.get("timeout")):
            process.signal(9, group=True)
            raise refuse(408, "command execution timeout")
        reader.join()
        return {"exitCode": process.status, "result": b"".join(output).decode(errors="replace")}

    @route("GET", TOOLS + "/session")
    def sessions(self, request, word):
        names = self.running(request, word).sessions
        return [self.get_session(request, word, name) for name in names]

    @route("POST", TOOLS + "/session")
    def open_session(self, request, word):
        name = members(request, {"sessionId": str}, "sessionId")["sessionId"]
        box = self.running(request, word)
        if name in box.sessions:
            raise refuse(409, "session already exists")
        shell = box.machine.start(["bash"], merged=True)
        shell.stdin.write(b"echo $$; exec >/dev/null 2>&1\n")
        with shell.stdout:
            shell.pid = shell.stdout.readline().decode().strip()
        box.sessions[name] = shell, {}
        return Reply(201)

    @route("GET", SESSION)
    def get_session(self, request, word, name):
        commands = self.session(request, word, name)[2]
        return {
            "sessionId": name,
            "commands": [self.get_command(request, word, name, one) for one in commands],
        }

    @route("DELETE", SESSION)
    def close_session(self, request, word, name):
        box, shell, _ = self.session(request, word, name)
        del box.sessions[name]
        self.wait_for(box.machine.start(["bash", "-c", END_SESSION, shell.pid], merged=True), 5)
        shell.stdin.close()
        return Reply(204)

    @route("POST", SESSION + "/exec")
    def run(self, request, word, name):
        types = {"command": str, "runAsync": bool, "suppressInputEcho": bool}
        asked = members(request, types, "command", "runAsync")
        box, shell, commands = self.session(request, word, name)
        command = str(uuid.uuid4())
        commands[command] = asked
        box.file(command, "").mkdir(parents=True)
        box.file(command, "command").write_text(asked["command"])
        box.file(command, "log").touch()
        shell.stdin.write(RUN.format(folder=shlex.quote(f"/tmp/.toolbox/{command}")).encode())
        return Reply(202, {"cmdId": command})

    @route("GET", COMMAND)
    def get_command(self, request, word, name, command):
        box, _, commands = self.session(request, word, name, command)
        code = box.file(command, "code")
        ended = {"exitCode": int(code.read_text())} if code.exists() else {}
        return {"id": command, "command": commands[command]["command"], **ended}

    @route("GET", COMMAND + "/logs")
    def logs(self, request, word, name, command):
        log = self.session(request, word, name, command)[0].file(command, "log").read_bytes()
        merged = re.sub(rb"\x01{3}|\x02{3}", b"", log)
        if "X-Daytona-SDK-Version" not in request.headers:
            return Reply(200, merged, {"Content-Type": "text/plain"})
        out, err = (b"".join(re.findall(b"(?m)^%c{3}(.*\n)" % mark, log)) for mark in (1, 2))
        parts = {"output": merged, "stdout": out, "stderr": err}
        return {name: part.decode(errors="replace") for name, part in parts.items()}

    @route("POST", COMMAND + "/input")
    def give_input(self, request, word, name, command):
        data = members(request, {"data": str}, "data")["data"].removesuffix("\n").encode() + b"\n"
        box, _, commands = self.session(request, word, name, command)
        if box.file(command, "code").exists():
            raise refuse(410, "command has already completed")
        if not box.file(command, "in").exists():
            raise refuse(500, "failed to open input pipe")
        if not commands[command].get("suppressInputEcho"):
            with box.file(command, "log").open("ab") as log:
                log.write(b"\1\1\1" + data)
        self.lock.release()
        try:
            box.file(command, "in").write_bytes(data)
        finally:
            self.lock.acquire()
        return Reply(204)


if __name__ == "__main__":
    main(Daytona)
