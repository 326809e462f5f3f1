"""Talks to an MCP stdio server, and leaves nothing of it behind, even if this client is killed.

python3 mcp_stdio_client.py python3 mcp_stdio_server.py
"""

import json
import os
import sys

import custody


def send(server, **message):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()


def call(server, number, method, **params):
    send(server, id=number, method=method, params=params)
    for line in server.stdout:
        reply = json.loads(line)
        if reply.get("id") == number and "method" not in reply:
            return reply["result"]
    raise RuntimeError(f"the server has ended:\n{server.tail()}")


pipes = {"stdin": custody.PIPE, "stdout": custody.PIPE}
with custody.run(sys.argv[1:], **pipes, secrets=os.environ.get("API_TOKEN")) as server:
    client = {"name": "example", "version": "1"}
    call(server, 1, "initialize", protocolVersion="2025-03-26", capabilities={}, clientInfo=client)
    send(server, method="notifications/initialized")
    print(call(server, 2, "tools/call", name="browse", arguments={})["content"][0]["text"])

for resource in server.receipt["release"]["resources"]:
    print(resource["state"], resource["kind"], resource["id"])
