#!/usr/bin/env python3
"""The real engine behind a socket that holds each container create at a gate.

Usage: gated-engine SOCKET ENGINE_SOCKET. It makes the file `held` when a create has come, sends it
on once the file `open` exists, whether or not its client is still there, and then makes `created`.
If the file `hang-up` exists, the client is dropped as soon as the create has come.
"""

import contextlib
import socket
import socketserver
import sys
import threading
import time
from pathlib import Path


def copy(source, destination, before_sending=lambda data: None, before_closing=lambda: None):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            before_sending(data)
            destination.sendall(data)
    before_closing()
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_WR)


class Handler(socketserver.BaseRequestHandler):
    answered = None

    def at_gate(self, data):
        if b"/containers/create" not in data.partition(b"\r\n")[0]:
            return
        Path("held").touch()
        if Path("hang-up").exists():
            self.request.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + 120
        while not Path("open").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.answered = Path("created")

    def on_reply(self, _):
        if self.answered:
            self.answered.touch()

    def await_reply(self):
        """A newer engine cancels a create whose client has hung up."""
        deadline = time.monotonic() + 120
        while self.answered and not self.answered.exists() and time.monotonic() < deadline:
            time.sleep(0.01)

    def handle(self):
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(sys.argv[2])
            replies = threading.Thread(target=copy, args=(engine, self.request, self.on_reply))
            replies.start()
            copy(self.request, engine, self.at_gate, self.await_reply)
            replies.join()


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128


with Server(sys.argv[1], Handler) as server:
    print(f"unix://{Path(sys.argv[1]).resolve()}", flush=True)
    server.serve_forever()
