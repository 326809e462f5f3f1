"""client.py ENTRY IMAGE: prints what the server's tool answers, and closes at the end of stdin."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.types import TextContent


async def main(entry: str, image: str) -> None:
    # The client passes only a few variables on by itself.
    ours = {name: os.environ[name] for name in os.environ if name.startswith(("CUSTODY", "DOCKER"))}
    server = StdioServerParameters(**json.loads(entry), env=ours)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        [answer] = (await session.call_tool("start", {"image": image})).content
        assert isinstance(answer, TextContent)
        print(answer.text, flush=True)
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main(*sys.argv[1:]))
