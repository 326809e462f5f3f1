"""Modal's control plane and command router, for the real `modal` package to talk to.

The state's `grpc` is the address for MODAL_SERVER_URL. Each unary call is passed on to the HTTP
side as POST /Method, so that it is logged and can be given faults there. A token's secret is its
id with "as-" for "ak-", and its workspace is the word after that: ak-acme-1, as-acme-1.
"""

import asyncio
import base64
import contextlib
import http.client
import json
import os
import secrets
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from machine import Machine
from server import Reply, Service, main, route

try:
    from google.protobuf import json_format, message_factory
    from grpclib import GRPCError, Status
    from grpclib.const import Cardinality, Handler
    from grpclib.server import Server
    from modal_proto import api_pb2, task_command_router_pb2
except ImportError:
    python = str(Path(__file__).parent.parent / "tools/sdk-modal/bin/python")
    if sys.executable == python:
        raise
    os.execv(python, [python, "-B", *sys.argv])

STATUSES = {
    400: Status.INVALID_ARGUMENT,
    401: Status.UNAUTHENTICATED,
    404: Status.NOT_FOUND,
    409: Status.ALREADY_EXISTS,
    412: Status.FAILED_PRECONDITION,
    429: Status.RESOURCE_EXHAUSTED,
    500: Status.INTERNAL,
}
CREATE = "OBJECT_CREATION_TYPE_CREATE_IF_MISSING"
ENVIRONMENTS = "main", "dev"
PAGE = 2
STDERR = task_command_router_pb2.TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDERR


def refuse(status, message):
    raise Reply(status, {"message": message})


def entrypoint_of(commands):
    """An image with "tool" in its name has one that does not run its arguments."""
    found = ["false"] if "tool" in commands[0] else []
    for command in commands:
        if command.startswith("ENTRYPOINT "):
            found = json.loads(command.removeprefix("ENTRYPOINT "))
    return found


def new_id(prefix):
    return f"{prefix}-{secrets.token_hex(13).upper()}"


def new_jwt():
    claims = json.dumps({"exp": time.time() + 3600, "jti": secrets.token_hex(8)})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.fake"


def call(function):
    """A route for the method of that name. It gets the caller's workspace and the message."""

    def answer(self, request):
        return function(self, request.workspace, request.json) or {}

    return route("POST", f"/{function.__name__}")(answer)


class Modal(Service):
    def __init__(self, options):
        super().__init__(options)
        self.apps, self.images, self.volumes, self.boxes = {}, {}, {}, {}
        self.execs, self.jwts, self.replies = {}, {}, {}
        listener = socket.create_server(("127.0.0.1", 0))
        self.grpc = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=asyncio.run, args=[Bridge(self).serve(listener)]).start()

    def state(self):
        shown = "id", "name", "tags", "definition", "result", "place"
        boxes = [{key: getattr(box, key) for key in shown} for box in self.boxes.values()]
        return {
            "grpc": self.grpc,
            "sandboxes": boxes,
            "running": sum(box.machine.running for box in self.boxes.values()),
            "volumes": [name for _, _, name in self.volumes],
            "images": list(self.images.values()),
        }

    def tick(self):
        for box in self.boxes.values():
            if time.monotonic() > box.expiry:
                self.end(box, "TIMEOUT")
            elif box.entry.ended.is_set():
                self.end(box, "FAILURE" if box.entry.status else "SUCCESS")

    def end(self, box, status):
        if not box.result:
            box.machine.stop()
            box.result = {"status": f"GENERIC_STATUS_{status}", "exitcode": box.entry.status or 0}

    def admit(self, request):
        token, secret = (request.headers.get(f"x-modal-token-{w}", "") for w in ("id", "secret"))
        if request.route.startswith("/Task"):
            request.workspace = self.bearer(request.headers)
        elif token.startswith("ak-") and secret == "as" + token[2:]:
            request.workspace = token.split("-")[1]
        else:
            refuse(401, f"Token {token} with the secret {secret} is not valid")

    def bearer(self, headers):
        jwt = headers.get("authorization", "").removeprefix("Bearer ")
        return self.jwts.get(jwt) or refuse(401, "Invalid JWT")

    def answer(self, request):
        key = request.headers.get("x-idempotency-key")
        if request.route != "/SandboxCreateV2":
            return super().answer(request)
        if key not in self.replies:
            self.replies[key] = super().answer(request)
        return self.replies[key]

    def place(self, workspace, name):
        if (name or "main") not in ENVIRONMENTS:
            refuse(404, f"Environment '{name}' not found")
        return workspace, name or "main"

    def named(self, table, prefix, workspace, message, name):
        key = *self.place(workspace, message.get("environment_name")), name
        if key not in table and message.get("object_creation_type") == CREATE:
            table[key] = new_id(prefix)
        return table.get(key) or refuse(404, f"'{name}' not found")

    def box(self, workspace, sandbox_id):
        box = self.boxes.get(sandbox_id)
        return box if box and box.place[0] == workspace else refuse(404, "Sandbox not found")

    def entry(self, box):
        return {"sandbox": {"id": box.id, "task_info": {"result": box.result}}}

    @call
    def ClientHello(self, workspace, message):
        pass

    @call
    def AuthTokenGet(self, workspace, message):
        return {"token": new_jwt()}

    @call
    def WorkspaceNameLookup(self, workspace, message):
        return {"username": workspace}

    @call
    def EnvironmentGetOrCreate(self, workspace, message):
        _, name = self.place(workspace, message.get("deployment_name"))
        metadata = {"name": name, "settings": {"image_builder_version": "2025.06"}}
        return {"environment_id": f"en-{name}", "metadata": metadata}

    @call
    def AppGetOrCreate(self, workspace, message):
        return {"app_id": self.named(self.apps, "ap", workspace, message, message["app_name"])}

    @call
    def ImageGetOrCreate(self, workspace, message):
        image, commands = new_id("im"), message["image"]["dockerfile_commands"]
        for base in message["image"].get("base_images", []):
            commands = self.images[base["image_id"]] + commands[1:]
        result = {"status": "GENERIC_STATUS_FAILURE", "exception": "manifest unknown"}
        if "missing" not in commands[0]:
            self.images[image], result = commands, {"status": "GENERIC_STATUS_SUCCESS"}
        return {"image_id": image, "result": result}

    @call
    def VolumeGetOrCreate(self, workspace, message):
        name = message["deployment_name"]
        volume = self.named(self.volumes, "vo", workspace, message, name)
        Path(self.options.folder, volume).mkdir(exist_ok=True)
        return {"volume_id": volume, "metadata": {"name": name}}

    @call
    def VolumeDelete(self, workspace, message):
        gone = workspace, message["volume_id"]
        self.volumes = {key: v for key, v in self.volumes.items() if (key[0], v) != gone}

    @call
    def VolumeList(self, workspace, message):
        place = self.place(workspace, message.get("environment_name"))
        mine = [(key[2], volume) for key, volume in self.volumes.items() if key[:2] == place]
        return {"items": [{"label": n, "volume_id": v, "metadata": {"name": n}} for n, v in mine]}

    @call
    def SandboxCreateV2(self, workspace, message):
        definition, app = message["definition"], message["app_id"]
        places = [key for key, known in self.apps.items() if known == app and key[0] == workspace]
        if not places or definition["image_id"] not in self.images:
            refuse(404, "App or Image not found")
        if not 10 <= definition["timeout_secs"] <= 86400:
            refuse(400, "Timeout must be between 10s and 86400s")
        name = definition.get("name")
        if name and any((b.app, b.name, b.result) == (app, name, {}) for b in self.boxes.values()):
            refuse(409, f"A Sandbox named {name} is running")
        box = SimpleNamespace(id=new_id("sb"), app=app, name=name, place=places[0], result={})
        box.definition, box.tags = definition, message.get("tags", [])
        box.expiry = time.monotonic() + self.lasts(definition["timeout_secs"])
        folder = Path(self.options.folder).resolve()
        mounts = definition.get("volume_mounts", [])
        binds = {mount["mount_path"]: folder / mount["volume_id"] for mount in mounts}
        box.machine = Machine(folder / box.id, binds=binds)
        entrypoint = entrypoint_of(self.images[definition["image_id"]])
        box.entry = box.machine.start(entrypoint + definition["entrypoint_args"])
        self.boxes[box.id] = box
        return {"sandbox_id": box.id, "task_id": f"ta-{box.id}", "metadata": {"app_id": app}}

    @call
    def SandboxGetByName(self, workspace, message):
        app = self.named(self.apps, "ap", workspace, message, message["app_name"])
        for box in reversed(self.boxes.values()):
            is_shown = message.get("include_terminated") or not box.result
            if (box.app, box.name) == (app, message["name"]) and is_shown:
                return {"sandbox": self.entry(box)}
        refuse(404, "Sandbox not found")

    @call
    def SandboxListPage(self, workspace, message):
        found = [
            self.entry(box)
            for box in self.boxes.values()
            if (box.place[0], box.app, box.result) == (workspace, message["app_id"], {})
            and all(tag in box.tags for tag in message.get("tags", []))
        ]
        end = int(message.get("page_token", 0)) + PAGE
        more = str(end) if end < len(found) else ""
        return {"sandboxes": found[end - PAGE : end], "next_page_token": more}

    @call
    def SandboxTagsGetV2(self, workspace, message):
        return {"tags": self.box(workspace, message["sandbox_id"]).tags}

    @call
    def SandboxWaitV2(self, workspace, message):
        return {"result": self.box(workspace, message["sandbox_id"]).result}

    @call
    def SandboxTerminateV2(self, workspace, message):
        self.end(self.box(workspace, message["sandbox_id"]), "TERMINATED")

    @call
    def SandboxGetTaskIdV2(self, workspace, message):
        box = self.box(workspace, message["sandbox_id"])
        return {"task_result": box.result} if box.result else {"task_id": f"ta-{box.id}"}

    @call
    def SandboxGetCommandRouterAccess(self, workspace, message):
        box = self.box(workspace, message.get("sandbox_id") or message["task_id"][3:])
        self.jwts[jwt := new_jwt()] = box
        return {"jwt": jwt, "url": self.grpc}

    @call
    def TaskExecStart(self, box, message):
        if box.result or message["task_id"] != f"ta-{box.id}":
            refuse(404, "Task not found")
        if message["exec_id"] in self.execs:
            return
        env = {}
        for source in message.get("secret_sources", []):
            env.update(source["env"].get("contents", {}))
        workdir = message.get("workdir") or box.definition.get("workdir")
        process = box.machine.start(message["command_args"], env, workdir)
        process.written, process.outputs = 0, [bytearray(), bytearray()]
        self.execs[message["exec_id"]] = process
        for stream, output in zip((process.stdout, process.stderr), process.outputs):
            threading.Thread(target=self.gather, args=[stream, output], daemon=True).start()

    def gather(self, stream, output):
        """To the end of the stream, which a daemon can put off."""
        while not stream.closed:
            data = stream.read(1 << 16)
            with self.lock:
                output += data
                if not data:
                    stream.close()
                self.changed.notify_all()

    def read(self, message, offset):
        """Empty at the end; None if there is nothing yet."""
        process = self.execs[message.exec_id]
        is_err = message.file_descriptor == STDERR
        stream, output = (process.stdout, process.stderr)[is_err], process.outputs[is_err]
        with self.lock:
            if self.changed.wait_for(lambda: len(output) > offset or stream.closed, 1):
                return bytes(output[offset : offset + self.options.piece])
        return None

    @staticmethod
    def add_options(parser):
        parser.add_argument("--piece", type=int, default=1 << 16, help="bytes of output at a time")

    @call
    def TaskExecStdinWrite(self, box, message):
        process, offset = self.execs[message["exec_id"]], int(message.get("offset", 0))
        if offset > process.written:
            refuse(400, "There is a gap before that offset")
        data = base64.b64decode(message.get("data", ""))[process.written - offset :]
        process.written += len(data)
        self.lock.release()
        try:
            while data:
                data = data[process.stdin.write(data) :]
        except BrokenPipeError:
            refuse(412, "The process has closed its stdin")
        finally:
            self.lock.acquire()
        if message.get("eof"):
            process.stdin.close()

    @call
    def TaskExecWait(self, box, message):
        process = self.execs[message["exec_id"]]
        self.changed.wait_for(process.ended.is_set)
        return {"code": process.status}


class Bridge:
    """The gRPC side. A method that the fake lacks is UNIMPLEMENTED."""

    def __init__(self, service):
        self.service = service

    async def serve(self, listener):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(256))
        server = Server([self])
        await server.start(sock=listener)
        await server.wait_closed()

    def __mapping__(self):
        handlers = {}
        for module in api_pb2, task_command_router_pb2:
            for service in module.DESCRIPTOR.services_by_name.values():
                for method in service.methods:
                    kinds = method.input_type, method.output_type
                    given, made = map(message_factory.GetMessageClass, kinds)
                    if method.name == "TaskExecStdioRead":
                        way = partial(self.stream_output, made), Cardinality.UNARY_STREAM
                    elif hasattr(self.service, method.name):
                        way = partial(self.pass_on, method.name, made), Cardinality.UNARY_UNARY
                    else:
                        continue
                    handlers[f"/{service.full_name}/{method.name}"] = Handler(*way, given, made)
        return handlers

    def post(self, name, body, headers):
        address = self.service.url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            try:
                connection.request("POST", f"/{name}", json.dumps(body), headers)
                response = connection.getresponse()
            except ConnectionError:
                raise GRPCError(Status.UNAVAILABLE, "The connection was lost") from None
            found = json.loads(response.read() or "{}")
        if response.status >= 300:
            raise GRPCError(STATUSES[response.status], found.get("message", "Refused"))
        return found

    async def pass_on(self, name, made, stream):
        message = await stream.recv_message()
        body = json_format.MessageToDict(message, preserving_proto_field_name=True)
        found = await asyncio.to_thread(self.post, name, body, dict(stream.metadata))
        await stream.send_message(json_format.ParseDict(found, made()))

    async def stream_output(self, made, stream):
        message = await stream.recv_message()
        self.service.bearer(stream.metadata)
        offset = message.offset
        while (data := await asyncio.to_thread(self.service.read, message, offset)) != b"":
            if data:
                await stream.send_message(made(data=data))
                offset += len(data)


if __name__ == "__main__":
    main(Modal)
