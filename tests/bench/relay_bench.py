"""the docker CLI with and without --docker, as medians of interleaved rounds"""

import contextlib
import io
import os
import statistics
import subprocess
import tarfile
import time

RUN_ROUNDS = 30
STREAM_ROUNDS = 5
STREAM_BYTES = 10**9
MOST_PERCENT_ADDED = 10
LEAST_PERCENT_OF_RATE = 80


@contextlib.contextmanager
def busybox_image(bench, docker):
    name = f"custody-bench:{os.getpid()}"
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(bench.program("busybox"), "busybox")
        tar.add(bench.program("busybox"), "bin/sh")
    subprocess.check_output([docker, "import", "-", name], input=archive.getvalue())
    try:
        yield name
    finally:
        subprocess.check_output([docker, "rmi", name])


@contextlib.contextmanager
def held_relay(under_custody):
    """The DOCKER_HOST of a run that is already up."""
    command = [*under_custody, "sh", "-c", 'echo "$DOCKER_HOST"; exec cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as front:
        yield front.stdout.readline().decode().strip()


def time_runs(bench, under_custody, docker, arguments):
    """The target is held against the whole: custody's start, the relay and the release."""
    with held_relay(under_custody) as host:
        commands = {
            "direct": [docker, *arguments],
            "through a relay that is up": [docker, "-H", host, *arguments],
            "with start and release": [*under_custody, docker, *arguments],
        }
        medians = bench.median_ms(commands, RUN_ROUNDS)
    direct = medians.pop("direct")
    bench.report("docker run --rm, direct", direct, "ms")
    for label, median in medians.items():
        bench.report(label, 100 * (median / direct - 1), "% added", MOST_PERCENT_ADDED)


def megabytes_a_second(command):
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        count = int(subprocess.check_output(["wc", "-c"], stdin=client.stdout))
    if count != STREAM_BYTES or client.returncode != 0:
        raise SystemExit(f"{' '.join(command)} gave {count} bytes and {client.returncode}")
    return count / 1e6 / (time.monotonic() - began)


def time_streams(bench, under_custody, command):
    direct, relayed = [], []
    turns = [(direct, command), (relayed, [*under_custody, *command])]
    for _ in range(STREAM_ROUNDS):
        for rates, words in turns:
            rates.append(megabytes_a_second(words))
        turns.reverse()
    bench.report("1 GB attach stream, direct", statistics.median(direct), "MB/s")
    share = 100 * statistics.median(relayed) / statistics.median(direct)
    bench.report("with start and release", share, "% of that", at_least=LEAST_PERCENT_OF_RATE)


def has_engine():
    answers = subprocess.run("docker version", shell=True, capture_output=True).returncode == 0
    if not answers:
        print("  skipped: needs a Docker engine and its CLI")
    return answers


def run(bench):
    if not has_engine():
        return
    docker = bench.program("docker")
    under_custody = [bench.custody, "run", "--docker", "--docker-shared", "--"]
    with busybox_image(bench, docker) as image:
        time_runs(bench, under_custody, docker, ["run", "--rm", image, "/busybox", "true"])
        # A log would make the engine the slowest part, and so flatter the relay.
        source = ["dd", "if=/dev/zero", "bs=1000000", f"count={STREAM_BYTES // 10**6}"]
        options = ["--rm", "--log-driver", "none", "--attach", "stdout"]
        time_streams(bench, under_custody, [docker, "run", *options, image, "/busybox", *source])
