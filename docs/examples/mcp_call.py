"""mcp_call.py URL TOOL ARGUMENTS: calls one MCP tool, with nothing but the standard library."""

import json
import sys
import urllib.request

url, tool, arguments = sys.argv[1:]
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with direct.open(urllib.request.Request(url, body, headers), timeout=60) as reply:
        if session := reply.headers["Mcp-Session-Id"]:
            headers["Mcp-Session-Id"] = session
        lines = [line.removeprefix(b"data:").strip() for line in reply]
    return next((json.loads(line) for line in reversed(lines) if line.startswith(b"{")), None)


client = {"name": "mcp_call", "version": "1"}
hello = {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client}
send(id=1, method="initialize", params=hello)
send(method="notifications/initialized")
answer = send(id=2, method="tools/call", params={"name": tool, "arguments": json.loads(arguments)})
print(answer["result"]["content"][0]["text"])
