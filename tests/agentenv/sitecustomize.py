"""Keeps any Python that has this folder on its path from reaching beyond loopback.

An attempt fails, and is written to the file that BEYOND_LOOPBACK names.
"""

import os
import sys

LOOPBACK = {None, "localhost", "127.0.0.1", "::1"}


def refuse_the_network(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        with open(os.environ["BEYOND_LOOPBACK"], "a") as attempts:
            print(event, host, file=attempts)
        raise PermissionError(f"a test may not reach {host}")


sys.addaudithook(refuse_the_network)
