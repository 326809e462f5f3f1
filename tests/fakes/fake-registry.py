#!/usr/bin/env python3
"""A registry on loopback that gives one image, under any name, to whoever has its login.

Usage: fake-registry LOGIN_FILE LAYER.tar. The file holds USER:PASSWORD. It prints its HOST:PORT.
While the file `stall` exists it holds the layer back, having made the file `stalled`.
"""

import base64
import contextlib
import gzip
import hashlib
import json
import platform
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"
AUTHORIZATION = "Basic " + base64.b64encode(Path(sys.argv[1]).read_bytes()).decode()
BLOBS = {}


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def add_blob(kind, data):
    BLOBS[digest(data)] = data
    return {
        "mediaType": f"application/vnd.docker.{kind}",
        "size": len(data),
        "digest": digest(data),
    }


def make_manifest(layer):
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {},
        "rootfs": {"type": "layers", "diff_ids": [digest(layer)]},
    }
    return {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": add_blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [add_blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, 1))],
    }


MANIFEST = make_manifest(Path(sys.argv[2]).read_bytes())


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"{}", kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", digest(body))
        self.send_header("Docker-Distribution-Api-Version", "registry/2.0")
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        while name == MANIFEST["layers"][0]["digest"] and Path("stall").exists():
            Path("stalled").touch()
            time.sleep(0.02)
        if self.headers["Authorization"] != AUTHORIZATION:
            self.reply(401, b'{"errors": [{"code": "UNAUTHORIZED", "message": "log in"}]}')
        elif "/manifests/" in self.path:
            self.reply(200, json.dumps(MANIFEST).encode(), MANIFEST_TYPE)
        elif name in BLOBS:
            self.reply(200, BLOBS[name], "application/octet-stream")
        else:
            self.reply(200 if self.path == "/v2/" else 404)

    do_HEAD = do_GET

    def handle(self):
        """An engine tries TLS first, and would wait long for an answer to its greeting."""
        with contextlib.suppress(OSError):
            if self.rfile.peek(1)[:1] == b"\x16":
                self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
            else:
                super().handle()


with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
