"""a command in a held docker sandbox against docker exec, as medians of interleaved rounds"""

import subprocess

from boxes import held_box, seconds
from measure import interleaved_medians
from relay_bench import has_engine

ROUNDS = 100
TARGET_RATIO = 0.15
TRUE = ["/busybox", "true"]


def report(bench, medians):
    (their_label, theirs), (our_label, ours) = medians.items()
    bench.report(their_label, theirs, "ms")
    bench.report(our_label, ours, "ms")
    bench.report("the second over the first", ours / theirs, "times", TARGET_RATIO)


def exec_true(box):
    if box.exec(TRUE).status != 0:
        raise SystemExit("box.exec failed")


def run(bench):
    if not has_engine():
        return
    docker = bench.program("docker")
    with held_box(bench, docker) as (box, container):
        theirs = [docker, "exec", container, *TRUE]
        ours = [bench.custody, "exec", box.id, "--", *TRUE]
        report(bench, bench.median_ms({"docker exec": theirs, "custody exec": ours}, ROUNDS))
        trials = {
            "docker exec, from Python": lambda: 1000 * seconds(subprocess.check_output, theirs),
            "box.exec": lambda: 1000 * seconds(exec_true, box),
        }
        report(bench, interleaved_medians(trials, ROUNDS))
