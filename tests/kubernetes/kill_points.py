"""Kills a sandbox's front, its keeper and both, at each request that it makes to the API server.

A relay on loopback passes the request on and holds the answer back, so the server has acted and
custody does not know it. What is left of custody, or else a sweep, must then remove the pod.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import signal
import ssl
import subprocess
from pathlib import Path
from typing import Any

CLUSTER = Path(os.environ["CLUSTER"])
REQUEST = re.compile(rb"([A-Z]+ /[^ ?]*)\S* HTTP/1\.1\r\n")
VICTIMS = ("front", "keeper", "both")
AT_ONCE = 6
TIMEOUT = 240

FACING_CUSTODY = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
FACING_CUSTODY.load_cert_chain(CLUSTER / "server.crt", CLUSTER / "server.key")
FACING_SERVER = ssl.create_default_context(cafile=CLUSTER / "ca.crt")
FACING_SERVER.load_cert_chain(CLUSTER / "admin.crt", CLUSTER / "admin.key")


class Case:
    """`point` counts requests from 1. With 0, nothing is killed."""

    def __init__(self, victim: str, point: int) -> None:
        self.victim, self.point = victim, point
        self.folder = Path(f"{victim}-{point}").absolute()
        self.daemon = f"{os.environ['NAMESPACE']}-{victim}-{point}-daemon"
        self.requests: list[str] = []
        self.killed = False
        self.front = 0
        self.environment = {
            **os.environ,
            "KUBECONFIG": str(self.folder / "config"),
            "CUSTODY_STATE_DIR": str(self.folder / "state"),
        }

    def check(self, holds: object, complaint: str) -> None:
        if not holds:
            raise SystemExit(
                f"{self.victim} at request {self.point} of {self.requests}: {complaint}"
            )

    async def start(self, *words: str) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            "custody",
            *words,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )

    async def runs(self) -> Any:
        return json.loads((await (await self.start("ps", "--json")).communicate())[0])

    async def kill(self) -> None:
        runs = await self.runs()
        self.check(runs, "a request was made with nothing in the journal")
        keeper = runs[0]["keeper_pid"]
        pids = {"front": [self.front], "keeper": [keeper], "both": [keeper, self.front]}
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids[self.victim]:
                os.kill(pid, number)
        self.killed = True

    async def relay(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", 6443, ssl=FACING_SERVER)
        is_fatal = False

        async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal is_fatal
            with contextlib.suppress(OSError), contextlib.closing(sink):
                while data := await source.read(1 << 16):
                    if source is client and (request := REQUEST.match(data)):
                        self.requests.append(request[1].decode())
                        is_fatal = len(self.requests) == self.point
                    elif source is server and is_fatal:
                        is_fatal = False
                        await self.kill()
                    sink.write(data)
                    await sink.drain()

        await asyncio.gather(carry(client, to_server), carry(server, to_client))

    def write_config(self, port: int) -> None:
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        self.folder.mkdir()
        (self.folder / "config").write_text(json.dumps(config))

    async def play(self) -> None:
        relay = await asyncio.start_server(self.relay, "127.0.0.1", 0, ssl=FACING_CUSTODY)
        self.write_config(relay.sockets[0].getsockname()[1])
        receipt = self.folder / "receipt"
        front = await self.start(
            *("sandbox", "kubernetes", "--image", os.environ["IMAGE"], "--grace", "1", "--quiet"),
            *("--receipt", str(receipt), "--", "sh", "-c"),
            "{ setsid sh -c 'echo alive; sleep 900; :' $0 2>&1 & } | head -n 1",
            self.daemon,
        )
        self.front = front.pid
        if self.point == 0:
            self.check((await front.communicate())[0] == b"alive\n", "the command did not run")
        while front.returncode is None:
            await asyncio.sleep(0.1)
        while any(run["state"] != "abandoned" for run in await self.runs()):
            await asyncio.sleep(0.5)
        if self.victim == "both":
            self.check(await (await self.start("sweep", "--quiet")).wait() == 0, "the sweep failed")
        self.check(not await self.runs(), "the journal is not empty")
        self.check(json.loads(receipt.read_text())["release"]["verified"], receipt.read_text())
        found = subprocess.run(["pgrep", "-af", self.daemon], capture_output=True, text=True).stdout
        self.check(not found, f"still running: {found}")
        relay.close()


async def main() -> None:
    whole = Case("nobody", 0)
    await whole.play()
    print(*whole.requests, sep="\n")
    whole.check(len(whole.requests) >= 3, "too few requests were seen")
    points = range(1, len(whole.requests) + 1)
    cases = [Case(victim, point) for point in points for victim in VICTIMS]
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(case: Case) -> None:
        async with turns:
            await case.play()
        case.check(case.killed or len(case.requests) < case.point, "nothing was killed")

    await asyncio.gather(*map(in_turn, cases))


asyncio.run(asyncio.wait_for(main(), TIMEOUT))
