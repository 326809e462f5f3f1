"""A helper: an HTTP server on loopback, with a worker process and, given an image, a container.

It gives its handshake once it answers, holds until its stdin ends, and then tears down what it
started. demo.sh kills it before it gets that far.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = secrets.token_hex(16)


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(f"hello from process {os.getpid()}\n".encode())

    def log_message(self, template, *values):
        print(template % values, file=sys.stderr)


def docker(*arguments):
    # Stdout is kept for the handshake.
    subprocess.run(["docker", *arguments], stdout=subprocess.DEVNULL, check=True)


def main(image=None):
    server = HTTPServer(("127.0.0.1", 0), Greeter)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # A careless log line, which custody masks.
    print(f"accepting {TOKEN}", file=sys.stderr)

    # In a session of its own, where killing the helper's process group would miss it.
    worker = subprocess.Popen(["sleep", "600"], start_new_session=True)
    handshake = {
        "url": f"http://127.0.0.1:{server.server_port}/",
        "token": TOKEN,
        "pid": os.getpid(),
        "worker": worker.pid,
    }
    if image:
        name = handshake["container"] = f"custody-demo-{os.environ['CUSTODY_RUN']}"
        docker("run", "-d", "--network=none", f"--name={name}", image, "/busybox", "sleep", "600")
    print(json.dumps(handshake), flush=True)

    sys.stdin.read()
    worker.terminate()
    worker.wait()
    if image:
        docker("rm", "--force", handshake["container"])


if __name__ == "__main__":
    main(*sys.argv[1:])
