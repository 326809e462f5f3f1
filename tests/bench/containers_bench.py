"""removing and verifying 20 running containers, as medians of interleaved rounds"""

from functools import partial

from fleets import ms_with_cli, ms_with_custody
from measure import Bench, interleaved_medians
from relay_bench import busybox_image, has_engine

CONTAINERS = 20
ROUNDS = 9
TARGET_RATIO = 1.0
BASELINE = "docker ps, docker rm -f"
SUPERVISED = "custody run --docker-label"


def run(bench: Bench) -> None:
    if not has_engine():
        return
    with busybox_image(bench, bench.program("docker")) as image:
        trials = {
            BASELINE: partial(ms_with_cli, image, CONTAINERS),
            SUPERVISED: partial(ms_with_custody, bench, image, CONTAINERS),
        }
        medians = interleaved_medians(trials, ROUNDS)
    for label, median in medians.items():
        bench.report(label, median, "ms")
    bench.report(SUPERVISED, medians[SUPERVISED] / medians[BASELINE], "times docker", TARGET_RATIO)
