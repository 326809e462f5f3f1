"""A small MCP stdio server with a common fault: its tool starts a daemon that nobody ends."""

import json
import subprocess
import sys


def initialize(params):
    return {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "careless", "version": "1"},
    }


def list_tools(params):
    return {"tools": [{"name": "browse", "inputSchema": {"type": "object"}}]}


def call_tool(params):
    browser = subprocess.Popen(["sleep", "600"], start_new_session=True)
    return {"content": [{"type": "text", "text": f"started process {browser.pid}"}]}


METHODS = {"initialize": initialize, "tools/list": list_tools, "tools/call": call_tool}

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if method := METHODS.get(request["method"]):
        reply = {"result": method(request.get("params"))}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
