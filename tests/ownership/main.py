"""The model-based test of Docker ownership: main.py CUSTODY COMPOSE SEQUENCES [SEED]

Each sequence has its own seed, counted up from SEED. With an even seed custody runs as root, and
with an odd one as an ordinary user in the group of the engine's socket. A seed repeats the
choices, though not the scheduling.
"""

import collections
import os
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import engine
from oracle import Violation
from run import CUSTODY
from sequence import Sequence
from steps import COMPOSE, COMPOSE_FILE


def install(custody, compose):
    """Copies what the ordinary user needs to where that user can read it."""
    shutil.copy(custody, CUSTODY)
    shutil.copy(compose, COMPOSE)
    shutil.copyfile(Path(__file__).with_name("client.py"), engine.WORK / "client.py")
    project = engine.WORK / "dev"
    project.mkdir()
    (project / "compose.yaml").write_text(COMPOSE_FILE)
    os.chdir(project)


def play(seed, failures, counts):
    sequence = Sequence(seed)
    try:
        sequence.play()
        counts["verified" if sequence.verdicts[-1] else "rightly unverified"] += 1
    except Exception as error:
        broken = isinstance(error, Violation)
        rule, details = error.args if broken else ("could not finish", traceback.format_exc())
        failures[rule].append(seed)
        print(f"seed {seed}: {rule}: {details}")
        for line in sequence.history + sequence.run.messages().splitlines():
            print(f"    {line}")
        print(f"    replay: make ownership SEQUENCES=1 SEED={seed}", flush=True)
    finally:
        sequence.close()


def terminate(number, _frame):
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main(custody, compose, sequences, seed=None):
    first = int(seed or time.time())
    started = time.monotonic()
    failures, counts = collections.defaultdict(list), collections.Counter()
    signal.signal(signal.SIGTERM, terminate)
    engine.enter_private_machine()
    install(custody, compose)
    try:
        with engine.running():
            for each in range(first, first + int(sequences)):
                play(each, failures, counts)
    finally:
        summarize(first, started, failures, counts)
    return 1 if failures else 0


def summarize(first, started, failures, counts):
    for rule, seeds in failures.items():
        print(f"{rule}: seeds {' '.join(map(str, seeds))}")
    counts["failed"] = sum(map(len, failures.values()))
    summary = ", ".join(f"{count} {name}" for name, count in counts.items())
    times = os.times()
    cost = f"{time.monotonic() - started:.0f} s, {sum(times[:4]):.0f} s of CPU"
    print(f"ownership: {sum(counts.values())} sequences from seed {first}: {summary} ({cost})")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
