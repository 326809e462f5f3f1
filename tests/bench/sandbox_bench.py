"""the docker sandbox against the docker CLI, as medians of interleaved rounds"""

import json
import subprocess

from relay_bench import busybox_image, has_engine

# Rounds differ by a tenth, and the two medians by less than a hundredth.
RUN_ROUNDS = 400
EXEC_ROUNDS = 15


# What custody's container has by default.
HARDENED = [
    *("--init", "--pids-limit=256", "--shm-size=1g", "--security-opt=no-new-privileges"),
    *("--cap-drop=ALL", "--log-driver=none", "--workdir=/workspace"),
    *(f"--cap-add={name}" for name in ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID")),
]


def compare(bench, commands, rounds):
    """The last command is custody's, and is held against each of the others."""
    *peers, (our_label, ours) = bench.median_ms(commands, rounds).items()
    for their_label, theirs in peers:
        bench.report(their_label, theirs, "ms")
        bench.report(our_label, 100 * ours / theirs, "% of that", 100)


def time_execs(bench, docker, sandbox):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*sandbox, "--hold"], **pipes) as front:
        held = json.loads(front.stdout.readline())["run"]
        commands = {
            "docker exec": [docker, "exec", f"custody-{held}", "/busybox", "true"],
            "custody exec": [bench.custody, "exec", held, "--", "/busybox", "true"],
        }
        compare(bench, commands, EXEC_ROUNDS)


def run(bench):
    if not has_engine():
        return
    docker = bench.program("docker")
    with busybox_image(bench, docker) as image:
        sandbox = [bench.custody, "sandbox", "docker", "--image", image]
        commands = {
            "docker run --rm": [docker, "run", "--rm", image, "/busybox", "true"],
            "the same, hardened alike": [
                docker,
                "run",
                "--rm",
                *HARDENED,
                image,
                "/busybox",
                "true",
            ],
            "custody sandbox docker": [*sandbox, "--", "/busybox", "true"],
        }
        compare(bench, commands, RUN_ROUNDS)
        time_execs(bench, docker, sandbox)
