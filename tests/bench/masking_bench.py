"""256 MB of log lines through masking, as medians of interleaved rounds"""

import random
import string
import subprocess
import tempfile
from pathlib import Path

ROUNDS = 7
SIZE = 256 * 10**6
BLOCK = 4 * 10**6
ALPHANUMERIC = string.ascii_letters + string.digits
PATHS = ("/api/v1/users", "/api/v1/orders?page=3", "/static/app.js", "/search?q=two%20words")
MESSAGES = (
    "request completed",
    "cache miss, loading from the database",
    "disk usage is at 71% of the quota",
    'upstream said {\\"status\\": \\"ok\\"}',
    "retrying after a timeout",
    "connection reused",
)


def log_line(rng):
    return (
        f"2026-03-{rng.randint(10, 28)}T12:{rng.randint(10, 59)}:{rng.uniform(10, 59):.3f}Z "
        f"{rng.choice(('INFO', 'DEBUG', 'WARN'))} id={rng.getrandbits(64):016x} "
        f"GET {rng.choice(PATHS)} {rng.randint(1, 900)}ms {rng.choice(MESSAGES)}\n"
    )


def near_miss(rng, secrets):
    """Part of a secret that is one byte too short to mask."""
    secret = rng.choice(secrets)
    start = rng.randrange(len(secret) - 7)
    return f"{secret[start : start + 7]}#{rng.getrandbits(96):x}" + rng.choice(" \n")


def write_text(path, make_piece, last):
    block = bytearray()
    while len(block) < BLOCK:
        block += make_piece().encode()
    with path.open("wb") as file:
        for _ in range(SIZE // BLOCK):
            file.write(block)
        file.write(f"{last}\n".encode())
    return str(path)


def run(bench):
    rng = random.Random(1)
    secrets = [
        rng.choice(("sk-proj-", "ghp_", "")) + "".join(rng.choices(ALPHANUMERIC, k=length))
        for length in rng.choices(range(16, 41), k=1000)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = write_text(folder / "logs", lambda: log_line(rng), secrets[0])
        misses = write_text(folder / "misses", lambda: near_miss(rng, secrets[:16]), secrets[0])
        for number, secret in enumerate(secrets):
            (folder / str(number)).write_text(secret)

        def masked(count, path):
            options = [f"--redact-file={folder}/{number}" for number in range(count)]
            return [bench.custody, "run", *options, "--", bench.program("cat"), path]

        commands = {
            "16 secrets": masked(16, logs),
            "1,000 secrets": masked(1000, logs),
            "16 secrets, near-misses": masked(16, misses),
        }
        for command in commands.values():
            assert subprocess.check_output(command).endswith(b"[redacted]\n")
        commands["cat | cat"] = ["sh", "-c", 'cat "$0" | cat', logs]
        quiet = [bench.program("sh"), "-c", 'exec "$@" > /dev/null', "sh"]
        times = bench.median_ms({key: quiet + words for key, words in commands.items()}, ROUNDS, 1)

    for label, median in times.items():
        bench.report(label, SIZE / 1e3 / median, "MB/s")
    bench.report("16 secrets", times["16 secrets"] / times["cat | cat"], "times cat | cat", 1.5)
    for label in ("1,000 secrets", "16 secrets, near-misses"):
        bench.report(label, times[label] / times["16 secrets"], "times 16, on logs", 4)
