"""An image with what Inspect's tools need: bash, the C library and busybox. No registry is used."""

import contextlib
import io
import re
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

# Inspect's sandbox tools bring their own Python, which needs these from the image.
LIBRARIES = [
    "libdl.so.2",
    "libpthread.so.0",
    "libz.so.1",
    "libm.so.6",
    "libutil.so.1",
    "librt.so.1",
]
FOLDERS = {"tmp": 0o1777, "var/tmp": 0o1777, "home": 0o755, "root": 0o700, "work": 0o777}
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/work:/bin/bash\n",
    "etc/os-release": "ID=debian\nVERSION=12\n",
    "etc/group": "root:x:0:\nagent:x:1000:\n",
}
# Debian's busybox has none, and Inspect's checks make users.
ADDUSER = b"""#!/bin/sh -e
for name; do :; done
[ "$name" != --help ] || exit 0
id=$((2000 + $(wc -l </etc/passwd)))
echo "$name:x:$id:$id::/tmp:/bin/sh" >>/etc/passwd
"""


def output(*argv, **options):
    return subprocess.check_output(argv, **options).decode()


def add(archive, name, data=b"", **attributes):
    member = tarfile.TarInfo(name)
    member.size = len(data)
    for attribute, value in attributes.items():
        setattr(member, attribute, value)
    archive.addfile(member, io.BytesIO(data))


def root_file_system():
    bash, busybox = shutil.which("bash"), shutil.which("busybox")
    needed = [Path(path) for path in re.findall(r"(/\S+) \(0x", output("ldd", bash))]
    beside_libc = next(path.parent for path in needed if path.name == "libc.so.6")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for library in {*needed, *(beside_libc / name for name in LIBRARIES)}:
            archive.add(library)
        archive.add(bash, "usr/bin/bash")
        archive.add(busybox, "usr/bin/busybox")
        for applet in set(output(busybox, "--list").split()) - {"busybox", "bash"}:
            add(archive, f"usr/bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
        add(archive, "bin", type=tarfile.SYMTYPE, linkname="usr/bin")
        add(archive, "usr/bin/adduser", ADDUSER, mode=0o755)
        for name, mode in FOLDERS.items():
            add(archive, name, type=tarfile.DIRTYPE, mode=mode)
        for name, text in FILES.items():
            add(archive, name, text.encode())
    return packed.getvalue()


@contextlib.contextmanager
def imported_image():
    name = f"custody-test:inspect-{uuid.uuid4().hex}"
    output("docker", "import", "--change", "WORKDIR /work", "-", name, input=root_file_system())
    try:
        yield name
    finally:
        output("docker", "rmi", name)
