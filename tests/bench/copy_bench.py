"""custody cp against docker cp, in and out, as medians of interleaved rounds"""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from boxes import held_box, seconds
from measure import interleaved_medians
from relay_bench import has_engine

ROUNDS = 5
LARGE_MEGABYTES = 1000
SMALL_FILES = 10_000
FILES_IN_A_FOLDER = 100


def make_large(folder):
    """Not zeros, which custody would leave as holes."""
    megabyte = os.urandom(10**6)
    folder.mkdir()
    with (folder / "large").open("wb") as file:
        for _ in range(LARGE_MEGABYTES):
            file.write(megabyte)


def make_small(folder):
    for number in range(SMALL_FILES):
        parent = folder / str(number // FILES_IN_A_FOLDER)
        parent.mkdir(parents=True, exist_ok=True)
        (parent / str(number)).write_bytes(os.urandom(1000))


def time_copy(command, clear):
    os.sync()
    taken = seconds(subprocess.check_output, command)
    clear()
    return taken


def compare(bench, label, commands, clear):
    trials = {words[0]: functools.partial(time_copy, words, clear) for words in commands}
    theirs, ours = interleaved_medians(trials, ROUNDS).values()
    bench.report(f"{label}, docker cp", theirs, "s")
    bench.report("custody cp", ours / theirs, "times that", 1)


def both_ways(bench, docker, label, make):
    with (
        tempfile.TemporaryDirectory(dir=Path(bench.custody).parent) as scratch,
        held_box(bench, docker) as (box, container),
    ):
        source, back = Path(scratch, "source"), Path(scratch, "back")
        make(source)
        ways = [(docker, f"{container}:/copy"), (bench.custody, f"{box.id}:/copy")]
        inward = [[program, "cp", source, there] for program, there in ways]
        compare(bench, f"{label} in", inward, lambda: box.exec(["/busybox", "rm", "-r", "/copy"]))
        box.upload(source, "/copy")
        outward = [[program, "cp", there, back] for program, there in ways]
        compare(bench, f"{label} out", outward, lambda: shutil.rmtree(back))


def run(bench):
    if not has_engine():
        return
    docker = bench.program("docker")
    both_ways(bench, docker, f"a file of {LARGE_MEGABYTES} MB", make_large)
    both_ways(bench, docker, f"{SMALL_FILES} small files", make_small)
