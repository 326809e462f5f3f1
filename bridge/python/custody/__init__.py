"""Nothing outlives the run, and a receipt proves it.

    with custody.helper(["./server"], require="url") as server:
        fetch(server.handshake["url"])
    print(server.receipt)

`custody.aio` has the same for asyncio.
"""

from ._blocking import Run, agentenv, exec, helper, retry, run, sandbox, stack
from ._errors import Error, StartError, UnverifiedError
from ._streams import DEVNULL, PIPE, STDOUT
from .receipt import Receipt

__all__ = [
    "DEVNULL",
    "PIPE",
    "STDOUT",
    "Error",
    "Receipt",
    "Run",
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
