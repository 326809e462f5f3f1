"""A relay to the API server that loses the answer to the first create. It prints its port."""

from __future__ import annotations

import asyncio
import contextlib
import os
import ssl
from pathlib import Path

CLUSTER = Path(os.environ["CLUSTER"])
TLS = ssl.create_default_context(cafile=CLUSTER / "ca.crt")
TLS.load_cert_chain(CLUSTER / "admin.crt", CLUSTER / "admin.key")
LOST = Path("lost")


async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(target):
        while data := await source.read(65536):
            if data.startswith(b"HTTP/1.1 201") and not LOST.exists():
                LOST.touch()
                return
            target.write(data)
            await target.drain()


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", 6443, ssl=TLS)
    await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
