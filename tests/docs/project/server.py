#!/usr/bin/env python3
"""A helper that serves this folder on loopback."""

import json
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(json.dumps({"url": f"http://127.0.0.1:{server.server_port}/"}), flush=True)
sys.stdin.read()
