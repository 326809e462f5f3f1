"""What a fake service gives as a sandbox: real processes, in PID and mount namespaces of their own.

Run as a program, this file is the agent inside, which starts what it is sent.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

SYSTEM = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LARGEST_REQUEST = 4 << 20


class Process:
    """`stdin`, `stdout` and `stderr` are unbuffered pipes; with `merged`, `stderr` is None."""

    def __init__(self, line, stdin, stdout, stderr):
        self.stdin, self.stdout, self.stderr = stdin, stdout, stderr
        self.status = None  # as a shell gives it
        self.ended = threading.Event()
        self._line = line
        threading.Thread(target=self._await, daemon=True).start()

    def _await(self):
        with contextlib.suppress(OSError, ValueError):
            self.status = int(self._line.recv(16))
        if self.status is None:
            self.status = 128 + signal.SIGKILL
        self.ended.set()
        self._line.close()

    def signal(self, number, group=False):
        with contextlib.suppress(OSError):
            self._line.send(b"%d %d\n" % (number, group))

    def follow(self, stream, take):
        """Passes what comes on `stream` to `take`, until it closes or the process has ended.

        What a daemon writes after that is read and dropped.
        """
        while True:
            had_ended = self.ended.is_set()
            if select.select([stream], [], [], 0 if had_ended else 0.05)[0]:
                if not (data := stream.read(1 << 20)):
                    return stream.close()
                take(data)
            if had_ended:
                return threading.Thread(target=discard, args=[stream], daemon=True).start()


def discard(stream):
    with stream:
        while stream.read(65536):
            pass


class Machine:
    """Its files are `folder`, with this machine's programs read-only. They outlast stop()."""

    def __init__(self, folder, home="/root", env=None, binds=None):
        self.folder = Path(folder).resolve()
        self.home = home
        self.env = {"PATH": PATH, "HOME": home, **(env or {})}
        for inside in "/tmp", home:
            (self.folder / inside.lstrip("/")).mkdir(parents=True, exist_ok=True)
        mounts = [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
        for inside, outside in (binds or {}).items():
            mounts += ["--bind", outside, inside]
        self._line, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far:
            self._wrapper = subprocess.Popen(
                ["bwrap", "--unshare-pid", "--unshare-net", "--bind", self.folder, "/", *mounts]
                + ["--proc", "/proc", "--dev", "/dev", "--ro-bind", __file__, "/.agent"]
                + ["--as-pid-1", "/usr/bin/python3", "-IS", "/.agent"],
                stdin=far,
                stdout=subprocess.DEVNULL,
                env={"PATH": PATH},
            )

    @property
    def running(self):
        return self._wrapper.poll() is None

    def start(self, argv, env=None, cwd=None, merged=False):
        """In a session of its own. It exits 127 or 126 if it cannot be started."""
        pipes = [os.pipe() for _ in range(2 if merged else 3)]
        theirs = [pipes[0][0], pipes[1][1], pipes[-1][1]]
        near, far = socket.socketpair()
        with far:
            socket.send_fds(self._line, [b"."], [far.fileno(), *theirs])
        for fd in set(theirs):
            os.close(fd)
        request = {"argv": argv, "env": {**self.env, **(env or {})}, "cwd": cwd or self.home}
        near.sendall(json.dumps(request).encode() + b"\n")
        ours = [open(pipes[0][1], "wb", 0)] + [open(pipe[0], "rb", 0) for pipe in pipes[1:]]  # noqa: SIM115
        return Process(near, ours[0], ours[1], None if merged else ours[2])

    def stop(self):
        """Returns once every process in it is gone."""
        self._line.close()
        self._wrapper.wait()


def become(request, streams):
    status = 126
    try:
        os.setsid()
        for number in signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
        for target, fd in enumerate(streams):
            os.dup2(fd, target)
        os.closerange(3, 65536)
        os.chdir(request["cwd"])
        status = 127
        os.execvpe(request["argv"][0], request["argv"], request["env"])
    except (OSError, ValueError) as error:
        os.write(2, f"{error}\n".encode())
    finally:
        os._exit(status)


def admit(line, lines):
    _, fds, _, _ = socket.recv_fds(line, 1, 4)
    if not fds:
        sys.exit()
    own, text = socket.socket(fileno=fds[0]), b""
    while not text.endswith(b"\n") and (more := own.recv(LARGEST_REQUEST)):
        text += more
    request, _, early = text.partition(b"\n")
    if (pid := os.fork()) == 0:
        become(json.loads(request), fds[1:])
    for fd in fds[1:]:
        os.close(fd)
    lines[pid] = own
    obey(pid, early)


def obey(pid, orders):
    for order in orders.splitlines():
        number, group = map(int, order.split())
        with contextlib.suppress(OSError):
            os.kill(-pid if group else pid, number)


def reap(lines):
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(child[1])
            if child[0] in lines:
                with lines.pop(child[0]) as line, contextlib.suppress(OSError):
                    line.send(b"%d" % (code if code >= 0 else 128 - code))


def be_agent():
    line, lines = socket.socket(fileno=0), {}
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = select.select([line, woken, *lines.values()], [], [])[0]
        for pid, own in lines.items():
            if own in ready:
                obey(pid, own.recv(256))
        if line in ready:
            admit(line, lines)
        if woken in ready:
            woken.recv(4096)
            reap(lines)


if __name__ == "__main__":
    be_agent()
