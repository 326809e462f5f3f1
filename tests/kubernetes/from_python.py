"""Commands, files and a port of a held pod, from Python."""

import os
from pathlib import Path
from urllib.request import urlopen

import custody

DATA = os.urandom(1 << 20)
SERVE = "httpd -p 127.0.0.1:8000 -h /tmp/site"

namespace = os.environ["NAMESPACE"]
with custody.sandbox("kubernetes", image=os.environ["IMAGE"], namespace=namespace) as box:
    done = box.exec(["sh", "-c", "cat; echo $WORD >&2; exit 7"], input=DATA, env={"WORD": "word"})
    assert (done.status, done.stdout == DATA, done.stderr) == (7, True, b"word\n")
    assert box.exec(["sleep", "900"], timeout=0.2).timed_out

    box.write("/tmp/site/data", DATA)
    box.download("/tmp/site", "site")
    assert Path("site/data").read_bytes() == DATA

    assert box.exec(SERVE).status == 0
    with urlopen(f"http://127.0.0.1:{box.forward(8000)}/data") as page:
        assert page.read() == DATA
assert box.receipt["release"]["verified"]
