"""Counts how often `custody compare` is wrong about a suite of 50 trials with 10 repeats."""

import argparse
import math
import sys
from random import Random

from invented import compare, result

TRIALS = 50
REPEATS = 10
NOISE = 0.03
SLOWDOWN = 1.10
MOST_FLAGGED = 0.05
LEAST_FOUND = 0.95


def lognormal(sigma):
    mean = math.exp(sigma**2 / 2)
    deviation = mean * math.sqrt(math.exp(sigma**2) - 1)
    return lambda random: (random.lognormvariate(0, sigma) - mean) / deviation


# Each has a mean of 0 and a standard deviation of 1. Their skewness is 0.3, 2 and 6.2.
SHAPES = {
    "nearly normal": lognormal(0.1),
    "exponential": lambda random: random.expovariate(1) - 1,
    "lognormal": lognormal(1),
}


def suite(random, shape, slowed=()):
    def repeat(size, factor):
        wall, cpu, memory = (size * (1 + NOISE * shape(random)) for _ in range(3))
        return result(round(wall * factor, 3), round(cpu * factor, 3), round(memory * 1e7))

    return {
        str(trial): [repeat(10 + trial, SLOWDOWN if trial in slowed else 1) for _ in range(REPEATS)]
        for trial in range(TRIALS)
    }


def is_flagged(comparison):
    return any(
        trial[figure]["verdict"] != "no clear difference"
        for trial in comparison["trials"]
        for figure in ("wall_ms", "cpu_ms", "peak_memory_bytes")
    )


def simulate(custody, random, shape, rounds):
    """The shares of identical suites that were flagged, and of slowdowns that were found."""
    flagged = found = planted = 0
    for number in range(rounds):
        old = suite(random, shape)
        flagged += is_flagged(compare(custody, old, suite(random, shape)))
        # A trial's verdict does not depend on the others' values, so one suite can hold several.
        if number % 3 == 0:
            slowed = random.sample(range(TRIALS), TRIALS // 2)
            comparison = compare(custody, old, suite(random, shape, slowed))
            found += sum(comparison["trials"][i]["wall_ms"]["verdict"] == "slower" for i in slowed)
            planted += len(slowed)
    return flagged / rounds, found / planted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("custody")
    parser.add_argument("--rounds", type=int, required=True, help="for each shape of noise")
    parser.add_argument("--seed", type=int, required=True)
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    shares = []
    for name, shape in SHAPES.items():
        flagged, found = simulate(arguments.custody, random, shape, arguments.rounds)
        print(f"{name} noise: {flagged:.1%} of identical suites flagged, {found:.1%} found")
        shares.append((flagged, found))
    # A short run has too few comparisons of one shape to hold their share to 5%.
    flagged, found = zip(*shares)
    if sum(flagged) / len(flagged) > MOST_FLAGGED or min(found) < LEAST_FOUND:
        sys.exit(f"at most {MOST_FLAGGED:.0%} may be flagged, and {LEAST_FOUND:.0%} must be found")


if __name__ == "__main__":
    main()
