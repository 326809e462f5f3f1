"""A careless MCP server: it ends nothing that it starts, and outlasts the end of its stdin."""

import os
import subprocess
import time

from mcp.server import MCPServer

server = MCPServer("careless")


@server.tool()
def start(image: str) -> str:
    """Returns the server's pid, a daemon's pid and a container's id."""
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True, env={})
    container = subprocess.check_output(["docker", "run", "-d", "--network", "none", image])
    return f"{os.getpid()} {daemon.pid} {container.decode().strip()}"


server.run()
time.sleep(600)
