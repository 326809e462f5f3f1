"""replay.py FILE SEED: writes the file to stdout, then to stderr, in pieces, each read alone."""

import fcntl
import os
import random
import stat
import sys
import termios
import time


def unread(descriptor):
    is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    return is_pipe and any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))


rng = random.Random(sys.argv[2])
with open(sys.argv[1], "rb") as file:
    data = file.read()
for descriptor in (1, 2):
    at = 0
    while at < len(data):
        at += os.write(descriptor, data[at : at + rng.randint(1, rng.choice((4, 40, 400)))])
        while unread(descriptor):
            time.sleep(0.0001)
