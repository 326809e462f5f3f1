#!/usr/bin/env python3
"""The test cluster's API server, behind a plain HTTP port that misbehaves once in each way.

It prints its port, and adds a line to the file `requests` for each request. The first create and
the first exec get 429, with Retry-After. The first watch is cut in the middle of an event, and the
second is told that its version is too old. It is also a proxy, which tunnels only to that server.
"""

import collections
import contextlib
import os
import select
import socket
import socketserver
import ssl
import time

SERVER = ("127.0.0.1", 6443)
BUSY = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 2\r\n\r\n{}"
OK = b"HTTP/1.1 200 OK\r\n\r\n"
MISHAPS = {
    ("create", 1): BUSY,
    ("exec", 1): BUSY,
    ("watch", 1): OK + b'{"type": "DELETED", "object": {"metadata": {"resourceVersion": "1',
    ("watch", 2): OK + b'{"type": "ERROR", "object": {"kind": "Status", "code": 410}}\n',
}
KINDS = {b"CONNECT": "tunnel", b"POST": "create", b"/exec?": "exec", b"watch=": "watch"}
KINDS[b"limit="] = "list"
counts = collections.Counter()


def splice(client, server):
    """One thread, since a TLS socket cannot be shared between two."""
    other = {client: server, server: client}
    with contextlib.suppress(OSError):
        while True:
            for source in select.select(list(other), [], [])[0]:
                source.setblocking(False)
                try:
                    data = source.recv(1 << 16)
                except ssl.SSLWantReadError:
                    continue
                finally:
                    source.setblocking(True)
                if not data:
                    return
                other[source].sendall(data)


class Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        head = b""
        while (line := self.rfile.readline()).strip():
            head += line
        first = head.partition(b"\r\n")[0]
        kind = next((kind for word, kind in KINDS.items() if word in first), "other")
        counts[kind] += 1
        with open("requests", "a") as log:
            print(kind, round(time.monotonic() * 1000), file=log)
        if mishap := MISHAPS.get((kind, counts[kind])):
            self.request.sendall(mishap)
            self.request.shutdown(socket.SHUT_WR)
            self.rfile.read()
            return
        server = socket.create_connection(SERVER)
        if kind == "tunnel":
            self.request.sendall(OK)
        else:
            context = ssl.create_default_context(cafile=os.environ["CLUSTER"] + "/ca.crt")
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            server = context.wrap_socket(server, server_hostname=SERVER[0])
            server.sendall(head + (b"\r\n" if kind == "exec" else b"Connection: close\r\n\r\n"))
        with server:
            splice(self.request, server)


with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as front:
    print(front.server_address[1], flush=True)
    front.serve_forever()
