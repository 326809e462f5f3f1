"""A Docker engine of the test's own, in its own mount and network namespaces."""

import contextlib
import io
import os
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from client import ENGINE_SOCKET, Client

WORK = Path("/run/ownership")
VOLUMES = WORK / "store/volumes"
USER = 65534
SOCKET_GROUP = 64123
IMAGE = "base"


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def call(method, path, body=None):
    status, reply = Client().request(method, path, body)
    if status >= 400:
        raise RuntimeError(f"{method} {path}: {status} {reply}")
    return reply


def containers():
    return call("GET", "/containers/json?all=1")


def networks():
    return [each for each in call("GET", "/networks") if each["Name"] not in ("host", "none")]


def volume_names():
    """From the disk, where a volume that the engine has no record of shows too."""
    return [each.name for each in VOLUMES.iterdir() if each.is_dir()]


def remove_containers():
    for each in containers():
        Client().request("DELETE", f"/containers/{each['Id']}?force=1")
    return not containers()


def reset():
    wait_until(remove_containers, "the containers to go")
    for each in networks():
        call("DELETE", f"/networks/{each['Id']}")
    for each in call("GET", "/volumes")["Volumes"] or []:
        call("DELETE", f"/volumes/{each['Name']}?force=1")
    for name in volume_names():
        shutil.rmtree(VOLUMES / name)
    for each in call("GET", "/images/json"):
        if f"{IMAGE}:latest" not in (each["RepoTags"] or []):
            Client().request("DELETE", f"/images/{each['Id']}?force=1")


def import_image():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(shutil.which("busybox"), "busybox")
    call("POST", f"/images/create?fromSrc=-&repo={IMAGE}", archive.getvalue())


def enter_private_machine():
    for kind in ("mnt", "net"):
        if os.readlink(f"/proc/self/ns/{kind}") == os.readlink(f"/proc/{os.getppid()}/ns/{kind}"):
            raise SystemExit("this needs namespaces of its own: run `make ownership`")
    # Mounts are shared, as they are under systemd, but no longer with the real machine.
    script = """mount --make-rprivate / && mount -t tmpfs -o mode=755 private /run &&
        mount --make-rshared / && busybox ip link set lo up"""
    subprocess.run(["sh", "-c", script], check=True)
    for name in [name for name in os.environ if name.startswith(("DOCKER_", "COMPOSE_"))]:
        del os.environ[name]
    os.umask(0o022)
    WORK.mkdir()


@contextlib.contextmanager
def running():
    (WORK / "daemon.json").write_text("{}")
    options = f"""--config-file {WORK}/daemon.json --data-root {WORK}/store --storage-driver vfs
        --bridge none --iptables=false --group {SOCKET_GROUP} -H unix://{ENGINE_SOCKET}"""
    with open(WORK / "engine.log", "w") as log:
        # In its own session, so that an interrupt leaves it there to remove its containers.
        argv = ["dockerd", *options.split()]
        daemon = subprocess.Popen(argv, stdout=log, stderr=log, start_new_session=True)

    def answers():
        if daemon.poll() is not None:
            raise SystemExit("dockerd did not start:\n" + (WORK / "engine.log").read_text()[-2000:])
        with contextlib.suppress(OSError, IndexError):
            return call("GET", "/version")

    try:
        wait_until(answers, "the engine")
        import_image()
        yield
    finally:
        # Merely stopped, it would leave its containers' cgroups behind.
        with contextlib.suppress(OSError):
            remove_containers()
        daemon.terminate()
        daemon.wait()
