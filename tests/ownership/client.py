"""A small Docker client. As a program it is the run's command, and does what the test asks."""

import contextlib
import json
import os
import socket
import subprocess
import sys

ENGINE_SOCKET = "/run/docker.sock"
TIMEOUT = 60


def connect(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    connection.connect(path)
    return connection


def read_reply(stream):
    status = int(stream.readline().split()[1])
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.lower().partition(b":")
        headers[name] = value.strip()
    body = stream.read(int(headers.get(b"content-length", 0)))
    if headers.get(b"transfer-encoding") == b"chunked":
        while size := int(stream.readline(), 16):
            body += stream.read(size + 2)[:-2]
    try:
        return status, json.loads(body)
    except ValueError:
        return status, None


class Client:
    """`route` is "host" to obey DOCKER_HOST, or "path" to open the engine's socket regardless."""

    def __init__(self):
        self.idle = []

    @staticmethod
    def socket_path(route):
        host = os.environ.get("DOCKER_HOST") if route == "host" else None
        return host.removeprefix("unix://") if host else ENGINE_SOCKET

    def request(self, method, path, body=None, route="host", linger=False, wait=True):
        """With `linger`, the connection stays open afterwards, as one in a pool does."""
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        head = f"{method} /v1.41{path} HTTP/1.1\r\nHost: docker\r\nContent-Length: {len(body)}\r\n"
        connection = connect(self.socket_path(route))
        connection.sendall(f"{head}Content-Type: application/json\r\n\r\n".encode() + body)
        reply = None
        if wait:
            with connection.makefile("rb") as stream:
                reply = read_reply(stream)
        if linger:
            self.idle.append(connection)
        else:
            connection.close()
        return reply

    def command(self, argv, variables, route="host"):
        environment = {**os.environ, **variables}
        if route == "path":
            environment.pop("DOCKER_HOST", None)
        done = subprocess.run(
            argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT
        )
        return done.returncode, {"message": done.stderr.decode()[-200:]}

    def hang_up(self):
        while self.idle:
            self.idle.pop().close()

    def exit(self, status):
        os._exit(status)


def serve(path):
    client = Client()
    control = connect(path)
    control.settimeout(None)
    with contextlib.suppress(ConnectionError):
        for line in control.makefile():
            name, arguments, options = json.loads(line)
            reply = getattr(client, name)(*arguments, **options)
            control.sendall(json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    serve(sys.argv[1])
