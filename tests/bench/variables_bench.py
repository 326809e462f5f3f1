"""starting and ending /bin/true with 100 variables, ten of them secret"""

import os
import secrets

ROUNDS = 1000
TARGET_RATIO = 1.05
NEEDED = ("PATH", "HOME", "CUSTODY_STATE_DIR", "XDG_STATE_HOME")


def variables(suffix, count):
    return [f"SERVICE_{number}_{suffix}={secrets.token_urlsafe(30)}" for number in range(count)]


def run(bench):
    needed = [f"{name}={os.environ[name]}" for name in NEEDED if name in os.environ]
    command = [*needed, bench.custody, "run", "--", "/bin/true"]
    commands = {
        "no variables": command,
        "no secrets": [*variables("LABEL", 100), *command],
        "ten secrets": [*variables("LABEL", 90), *variables("TOKEN", 10), *command],
    }
    medians = bench.median_ms(commands, ROUNDS)
    for label, median in medians.items():
        bench.report(label, median, "ms")
    for label in ("no variables", "no secrets"):
        ratio = medians["ten secrets"] / medians[label]
        bench.report(f"ten secrets, against {label}", ratio, "times", TARGET_RATIO)
