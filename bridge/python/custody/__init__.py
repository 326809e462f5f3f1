"""Nothing outlives the run, and a receipt proves it.

    with custody.helper(["./server"], require="url") as server:
        fetch(server.handshake["url"])
    print(server.receipt)

`custody.aio` has the same for asyncio.
"""

from ._blocking import Run, Sandbox, agentenv, exec, helper, retry, run, sandbox, stack
from ._calls import Completed
from ._errors import Error, SandboxLostError, StartError, UnverifiedError
from ._streams import DEVNULL, PIPE, STDOUT
from .receipt import Receipt

__all__ = [
    "DEVNULL",
    "PIPE",
    "STDOUT",
    "Completed",
    "Error",
    "Receipt",
    "Run",
    "Sandbox",
    "SandboxLostError",
    "StartError",
    "UnverifiedError",
    "agentenv",
    "exec",
    "helper",
    "retry",
    "run",
    "sandbox",
    "stack",
]
