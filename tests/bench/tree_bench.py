"""ending 1,000 processes until the last is reaped, as medians of interleaved rounds"""

from functools import partial

from broods import SHAPES, brood, bubblewrap, end_input, ms_to_end, without_lingering
from measure import Bench, interleaved_medians

PROCESSES = 1000
ROUNDS = 15
TARGET_RATIO = 1.5
ENDINGS = {"TERM": lambda job: job.terminate(), "exit": end_input}


def run(bench: Bench) -> None:
    print("  together: in the command's process group; apart: each in a session of its own")
    supervisors = {"bubblewrap": bubblewrap(bench), "custody run": without_lingering(bench)}
    for shape in SHAPES:
        tree = brood(bench, PROCESSES, shape)
        for ending, end in ENDINGS.items():
            trials = {n: partial(ms_to_end, [*s, *tree], end) for n, s in supervisors.items()}
            medians = interleaved_medians(trials, ROUNDS)
            for name, median in medians.items():
                bench.report(f"{shape}, from {ending}, {name}", median, "ms")
            ratio = medians["custody run"] / medians["bubblewrap"]
            bench.report(f"{shape}, from {ending}", ratio, "times bwrap", TARGET_RATIO)
