"""Docker sandboxes that are held through the Python library of this tree."""

import contextlib
import importlib
import os
import sys
import time
from pathlib import Path

from relay_bench import busybox_image


def library(bench, name="custody"):
    os.environ["CUSTODY_PROGRAM"] = bench.custody
    sys.path.insert(0, str(Path(__file__).parents[2] / "bridge" / "python"))
    return importlib.import_module(name)


@contextlib.contextmanager
def held_box(bench, docker):
    """A sandbox, and the name of its container."""
    with (
        busybox_image(bench, docker) as image,
        library(bench).sandbox("docker", image=image) as box,
    ):
        yield box, f"custody-{box.id}"


def seconds(function, *arguments):
    began = time.monotonic()
    function(*arguments)
    return time.monotonic() - began
