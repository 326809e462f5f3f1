#!/usr/bin/env python3
"""A Docker engine whose state is a folder, so that a shell line can make and check things.

    containers/NAME, networks/NAME, volumes/NAME   one thing each; its lines are its labels
    id      the engine's id
    api     the oldest and the newest API version that it accepts
    quirks  words that make it misbehave, read anew for each request: see Handler
    log     the requests so far

It prints its address, as DOCKER_HOST takes it, once it listens.
"""

import argparse
import contextlib
import hashlib
import json
import re
import socketserver
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

TYPES = ("containers", "networks", "volumes")
ONE_AT_A_TIME = threading.Lock()


def describe(path):
    labels = dict(line.split("=", 1) for line in path.read_text().splitlines())
    if path.parent.name == "volumes":
        folder = {"CreatedAt": str(path.stat().st_mtime_ns), "Mountpoint": str(path / "_data")}
        return {"Name": path.name, "Labels": labels, **folder}
    thing = {"Id": hashlib.sha256(path.name.encode()).hexdigest(), "Labels": labels}
    if path.parent.name == "networks":
        return {**thing, "Name": path.name}
    return {**thing, "Names": ["/" + path.name], "Mounts": []}


def has_label(thing, label):
    key, equals, value = label.partition("=")
    return key in thing["Labels"] and (not equals or thing["Labels"][key] == value)


def rank(version):
    return [int(part) for part in version.split(".")]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def setting(self, name):
        return (self.server.folder / name).read_text().split()

    def reply(self, status, body=None, **headers):
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Api-Version", self.setting("api")[1])
        if "podman" in self.quirks:
            self.send_header("Libpod-API-Version", "5.4.0")
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, piece, pause):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n[")
        while True:
            self.wfile.write(piece)
            time.sleep(pause)

    def misbehave(self):
        """Answers in place of the real route, if a quirk says so."""
        answers = {
            "hang": threading.Event().wait,
            "trickle": lambda: self.stream(b" ", 0.2),
            "endless": lambda: self.stream(b" " * 65536, 0),
            "not-http": lambda: self.wfile.write(b"\x00\xff\x1b[2J SSH-2.0\r\n"),
            "html": lambda: self.reply(200, b"<html>It works!</html>"),
            "empty": lambda: self.reply(200),
            "object": lambda: self.reply(200, {}),
            "no-ids": lambda: self.reply(200, [{"Id": "../images/x"}, 7]),
            "not-found": lambda: self.reply(404, {"message": "page not found"}),
            "error": lambda: self.reply(500, {"message": "the disk is on fire"}),
            "redirect": lambda: self.reply(307, Location="/elsewhere"),
        }
        for quirk in self.quirks:
            # "error:DELETE" or "error:/networks" confines a quirk to some requests.
            name, _, where = quirk.partition(":")
            if name in answers and (
                where in self.requestline if where else "ping" not in self.path
            ):
                self.close_connection = True
                answers[name]()
                return True
        return False

    def things(self, kind):
        for path in sorted((self.server.folder / kind).iterdir()):
            with contextlib.suppress(FileNotFoundError):
                yield path, describe(path)

    def passes(self, path, thing, filters):
        if "unfiltered" in self.quirks:
            return True
        search = (lambda part, name: part in name) if "plain-names" in self.quirks else re.search
        return (
            "network" not in filters
            and all(search(name, path.name) for name in filters.get("name", []))
            and all(has_label(thing, label) for label in filters.get("label", []))
        )

    def list(self, kind, query):
        filters = json.loads(parse_qs(query).get("filters", ["{}"])[0])
        found = [thing for path, thing in self.things(kind) if self.passes(path, thing, filters)]
        self.reply(200, {"Volumes": found or None} if kind == "volumes" else found)

    def delete(self, path):
        if "in-progress" in self.quirks:
            return self.reply(409, {"message": "removal of container is already in progress"})
        if "laborious" in self.quirks:
            with ONE_AT_A_TIME:
                time.sleep(0.09)
        if "lying" not in self.quirks:
            path.unlink()
        return self.reply(204)

    def route(self, parts, query):
        if parts == ["_ping"]:
            return self.reply(200, b"OK")
        if parts == ["version"]:
            return self.reply(200, {"Version": "0.0-fake"})
        if parts == ["info"]:
            engine = str(uuid.uuid4()) if "podman" in self.quirks else self.setting("id")[0]
            return self.reply(200, {"ID": engine, "Name": "fake", "DockerRootDir": "/store"})
        if parts in (["containers", "json"], ["networks"], ["volumes"]):
            return self.list(parts[0], query)
        for path, thing in self.things(parts[0]) if parts[0] in TYPES else ():
            if thing.get("Id", path.name) == parts[1]:
                return self.delete(path) if self.command == "DELETE" else self.reply(200, thing)
        return self.reply(404, {"message": "no such thing"})

    def answer(self):
        self.quirks = self.setting("quirks")
        with open(self.server.folder / "log", "a") as log:
            print(self.command, unquote(self.path), file=log)
        if self.misbehave():
            return
        url = urlsplit(self.path)
        version, path = re.fullmatch(r"(?:/v([\d.]+))?/(.*)", url.path).groups()
        oldest, newest = self.setting("api")
        if version and not rank(oldest) <= rank(version) <= rank(newest):
            self.reply(400, {"message": f"client version {version} is not supported"})
        else:
            self.route([unquote(part) for part in path.split("/")], url.query)

    do_GET = do_POST = do_DELETE = answer


class Serving(socketserver.ThreadingMixIn):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients are meant to hang up on an engine like this."""


class UnixServer(Serving, socketserver.UnixStreamServer):
    pass


class TcpServer(Serving, socketserver.TCPServer):
    pass


def prepare(folder):
    for kind in TYPES:
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for name, value in {"id": uuid.uuid4(), "api": "1.24 1.47", "quirks": "", "log": ""}.items():
        if not (folder / name).exists():
            (folder / name).write_text(str(value))


def listen(options):
    if not options.tcp and not options.tls:
        path = options.folder / "sock"
        path.unlink(missing_ok=True)
        return UnixServer(str(path), Handler), f"unix://{path}"
    server = TcpServer(("127.0.0.1", 0), Handler)
    if options.tls:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=options.tls / "ca.pem")
        context.load_cert_chain(options.tls / "cert.pem", options.tls / "key.pem")
        context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    return server, f"tcp://127.0.0.1:{server.server_address[1]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--tcp", action="store_true", help="listen on loopback")
    parser.add_argument("--tls", type=Path, help="the same, with this folder's certificates")
    options = parser.parse_args()
    prepare(options.folder)
    server, address = listen(options)
    server.folder = options.folder
    print(address, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
