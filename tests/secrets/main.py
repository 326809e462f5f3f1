"""Prints random secrets through real tools, and searches all that custody stores and says."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import harmless
import scenes
from printers import Printers
from samples import find_leak, known_token, random_secret


def play(custody, rng, action, secret, printed):
    """Returns what went wrong in one scene, if anything."""
    parts = list(printed.values())
    rng.shuffle(parts)
    with tempfile.TemporaryDirectory(prefix="custody-secrets-") as folder:
        scene = scenes.Scene(custody, Path(folder), rng, secret.value, b"".join(parts))
        try:
            action(scene)
        except AssertionError as error:
            return str(error)
        for path in sorted(scene.out.rglob("*")):
            if path.is_file() and (leak := find_leak(secret, path.read_bytes())):
                return f"{path.relative_to(scene.out)} has {leak}"
    return None


def one_round(custody, printers, seed):
    rng = random.Random(seed)
    secret, token = random_secret(rng), known_token(rng)
    printed = printers.outputs(rng, secret.value)
    for name, text in printed.items():
        assert find_leak(secret, text), f"seed {seed}: the search misses what {name} printed"
    in_a_line = {"echo": f"got {token.value} here\n['{token.value}']\n".encode()}
    cases = [(action, secret, printed) for action in scenes.BY_NAME]
    cases += [(action, token, in_a_line) for action in scenes.BY_FORMAT]
    failures = 0
    for action, sample, texts in cases:
        if fault := play(custody, rng, action, sample, texts):
            print(
                f"SEED={seed} {action.__name__}, {sample.kind} {sample.value[:70]!r}: {fault}",
                flush=True,
            )
            failures += 1
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("custody", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    custody, first = str(arguments.custody.resolve()), arguments.seed

    printers = Printers()
    seeds = range(first, first + arguments.rounds)
    failures = sum(one_round(custody, printers, seed) for seed in seeds)
    played = len(seeds) * len(scenes.BY_NAME + scenes.BY_FORMAT)
    print(f"{failures} of {played} scenes failed, from SEED={first}")

    with tempfile.TemporaryDirectory(prefix="custody-secrets-") as folder:
        environment = harmless.ci_environment(random.Random(first), Path(folder))
        failures += harmless.false_positives(custody, environment)
        if message := harmless.held_back(custody, environment):
            print(f"{message} was held back")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
