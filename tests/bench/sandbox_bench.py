"""a whole docker sandbox against docker run, as medians of interleaved rounds"""

from relay_bench import busybox_image, has_engine

# Rounds differ by a tenth, and the two medians by less than a hundredth.
ROUNDS = 400
TARGET_RATIO = 1.2

# What custody's container has by default.
HARDENED = [
    *("--init", "--pids-limit=256", "--shm-size=1g", "--security-opt=no-new-privileges"),
    *("--cap-drop=ALL", "--log-driver=none", "--workdir=/workspace"),
    *(f"--cap-add={name}" for name in ("CHOWN", "DAC_OVERRIDE", "FOWNER")),
    *(f"--cap-add={name}" for name in ("SETUID", "SETGID", "KILL")),
]


def run(bench):
    if not has_engine():
        return
    docker = bench.program("docker")
    true = ["/busybox", "true"]
    with busybox_image(bench, docker) as image:
        commands = {
            "docker run --rm": [docker, "run", "--rm", image, *true],
            "the same, hardened alike": [docker, "run", "--rm", *HARDENED, image, *true],
            "ours": [bench.custody, "sandbox", "docker", "--image", image, "--", *true],
        }
        medians = bench.median_ms(commands, ROUNDS)
    ours = medians.pop("ours")
    for label, theirs in medians.items():
        bench.report(label, theirs, "ms")
        bench.report("custody sandbox docker", ours / theirs, "times that", TARGET_RATIO)
