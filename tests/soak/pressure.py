"""pressure.py SECONDS [FOLDER]: keeps a CPU busy for that long.

With FOLDER it holds half of the enclosure's memory, and cycles twice the whole through the page
cache, so that every allocation inside has to reclaim. The file is one hole, and costs no disk."""

from __future__ import annotations

import os
import signal
import sys
import tempfile

from enclosure import MEMORY_BYTES

CHUNK = 1 << 20


def churn(folder: str) -> None:
    held = bytearray(b"x") * (MEMORY_BYTES // 2)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(2 * MEMORY_BYTES)
        while True:
            for offset in range(0, 2 * MEMORY_BYTES, CHUNK):
                os.preadv(file.fileno(), [memoryview(held)[:CHUNK]], offset)


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))
    if len(sys.argv) > 2:
        churn(sys.argv[2])
    while True:
        pass
