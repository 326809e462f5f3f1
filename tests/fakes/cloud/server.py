"""The HTTP side of a fake service: routes, a log of requests, and misbehaviour on request.

It listens on loopback, prints its URL, and ends with its stdin. Besides the service's routes:

    GET  /_requests   each request so far: method, path, query, headers (lower case), body, at
    GET  /_state      what the service says of itself
    POST /_faults     a rule, or a list of them, in place of all earlier ones

A rule applies to requests whose "METHOD path" the regular expression `match` is found in, after
`skip` of them, `times` times (always, by default). It may have:

    before, after     seconds to wait before acting, and between acting and answering
    gate, late_gate   the same, but until the file of that name exists
    status            answer so, with `headers` and `body`, without acting (unless `acts` is true)
    drop              hang up in place of answering, having acted (unless `acts` is false)
"""

import argparse
import contextlib
import json
import os
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class Reply(Exception):
    """Returned or raised by a route. A body is JSON, bytes, or an iterator of bytes to stream."""

    def __init__(self, status, body=None, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


def route(method, pattern):
    """Marks a method of a Service, which gets the request and the pattern's groups."""

    def mark(function):
        function.routes = [*getattr(function, "routes", []), (method, re.compile(pattern))]
        return function

    return mark


class Service:
    """Routes run under `lock`; wait with `changed.wait()`, which lets go of it."""

    def __init__(self, options):
        self.options = options
        self.url = None
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)

    @staticmethod
    def add_options(parser):
        pass

    def admit(self, request):
        """Raises a Reply unless the request's credentials are good."""

    def tick(self):
        """Called every 50 ms, for timers."""

    def state(self):
        raise NotImplementedError

    def lasts(self, seconds):
        """How long that much of the service's time takes here."""
        return seconds * self.options.minute / 60

    def answer(self, request):
        for name in dir(type(self)):
            for method, pattern in getattr(getattr(type(self), name), "routes", []):
                if method == request.method and (found := pattern.fullmatch(request.route)):
                    self.admit(request)
                    return getattr(self, name)(request, *map(unquote, found.groups("")))
        return Reply(404, {"message": f"Cannot {request.method} {request.route}"})


def wait(seconds, gate):
    time.sleep(seconds or 0)
    while gate and not os.path.exists(gate):
        time.sleep(0.02)


class Request(BaseHTTPRequestHandler):
    """What a route sees: method, route, query, headers, data, and json (None if it is not)."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def serve(self):
        parts = urlsplit(self.path)
        self.method, self.route, self.query = self.command, parts.path, dict(parse_qsl(parts.query))
        self.data, self.json = self.read_body(), None
        with contextlib.suppress(ValueError):
            self.json = json.loads(self.data)
        reply = self.control() if self.route.startswith("/_") else self.act()
        self.close_connection = self.close_connection or reply is None
        with contextlib.suppress(OSError):
            if reply:
                self.send(reply if isinstance(reply, Reply) else Reply(200, reply))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def control(self):
        server = self.server
        with server.service.lock:
            if self.route == "/_faults":
                server.faults = self.json if isinstance(self.json, list) else [self.json]
                return Reply(204)
            found = server.requests if self.route == "/_requests" else server.service.state()
            return Reply(200, json.dumps(found).encode())

    def take_fault(self):
        for rule in self.server.faults:
            if re.search(rule["match"], f"{self.method} {self.route}"):
                rule["seen"] = rule.get("seen", 0) + 1
                if 0 < rule["seen"] - rule.get("skip", 0) <= rule.get("times", sys.maxsize):
                    return rule
        return {}

    def act(self):
        service = self.server.service
        with service.lock:
            headers = {name.lower(): value for name, value in self.headers.items()}
            seen = {"method": self.method, "path": self.route, "query": self.query}
            seen.update(headers=headers, body=self.json, at=time.monotonic())
            self.server.requests.append(seen)
            rule = self.take_fault()
        wait(rule.get("before"), rule.get("gate"))
        reply = None
        if rule.get("acts", "status" not in rule):
            with service.lock:
                try:
                    reply = service.answer(self)
                except Reply as refusal:
                    reply = refusal
                service.changed.notify_all()
            reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        wait(rule.get("after"), rule.get("late_gate"))
        if "status" in rule:
            return Reply(rule["status"], rule.get("body"), rule.get("headers"))
        return None if rule.get("drop") else reply

    def send(self, reply):
        body = b"" if reply.body is None else reply.body
        if isinstance(body, (dict, list, str)):
            body = json.dumps(body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, str(value))
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], (ConnectionError, ssl.SSLError)):
            super().handle_error(request, address)


def keep_time(service):
    while True:
        time.sleep(0.05)
        with service.lock:
            service.tick()
            service.changed.notify_all()


def main(kind):
    parser = argparse.ArgumentParser(description=kind.__doc__)
    parser.add_argument("folder", help="where the sandboxes' files go")
    parser.add_argument("--minute", type=float, default=60, help="seconds that its minute takes")
    parser.add_argument("--tls", help="a PEM file with a key and a certificate")
    kind.add_options(parser)
    options = parser.parse_args()
    server = Server(("127.0.0.1", 0), Request)
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.tls)
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    server.service, server.requests, server.faults = kind(options), [], []
    server.service.url = f"http{'s' if options.tls else ''}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    threading.Thread(target=keep_time, args=[server.service], daemon=True).start()
    print(server.service.url, flush=True)
    sys.stdin.read()
    os._exit(0)
