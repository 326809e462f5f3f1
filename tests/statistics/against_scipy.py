"""against_scipy.py CUSTODY: holds the ratios, intervals and tests of `custody compare` to SciPy."""

import itertools
import sys

import numpy as np
from invented import compare, result
from scipy import stats

# As docs/compare.md gives them.
WALL_ALPHA = 0.03
OTHERS_ALPHA = 0.01
FAILURES_ALPHA = 0.01

SIZES = [(3, 3), (4, 4), (5, 5), (10, 10), (9, 10), (3, 40), (25, 7), (30, 30), (500, 400)]
random = np.random.default_rng(1)


def welch(old, new, alpha):
    """The estimate, the interval and the p-value, straight from SciPy's own test."""
    test = stats.ttest_ind(new, old, equal_var=False)
    most = 2 * (min(len(old), len(new)) - 1)
    if test.df <= most:
        return new.mean() - old.mean(), *test.confidence_interval(1 - alpha), test.pvalue
    estimate = new.mean() - old.mean()
    return with_degrees(estimate, estimate / test.statistic, most, alpha)


def with_degrees(estimate, error, degrees, alpha):
    interval = stats.t.interval(1 - alpha, degrees, estimate, error)
    return estimate, *interval, 2 * stats.t.sf(abs(estimate) / error, degrees)


def trimmed(values, share):
    """The mean without the highest values, Yuen's variance of it, and its degrees of freedom."""
    dropped = int(len(values) * share + 0.5)
    limits = (0, (dropped + 0.25) / len(values))
    kept = len(values) - dropped
    variance = stats.mstats.winsorize(values, limits).var() * len(values) / kept / (kept - 1)
    return stats.mstats.trimmed_mean(values, limits), variance, kept - 1


def yuen(old, new, alpha):
    fewest = min(len(old), len(new))
    share = int(fewest / 10 + 0.5) / fewest
    means, variances, degrees = np.array([trimmed(old, share), trimmed(new, share)]).T
    combined = min(variances.sum() ** 2 / (variances**2 / degrees).sum(), 2 * degrees.min())
    return with_degrees(means[1] - means[0], np.sqrt(variances.sum()), combined, alpha)


def check(given, method, old, new, alpha, words):
    is_ratio = min(*old, *new) > 0
    *expected, p_value = method(*((np.log(old), np.log(new)) if is_ratio else (old, new)), alpha)
    verdict = words[0] if expected[2] < 0 else words[1] if expected[1] > 0 else words[2]
    got = [given["ratio" if is_ratio else "difference"], given["low"], given["high"]]
    np.testing.assert_allclose(got, np.exp(expected) if is_ratio else expected, rtol=1e-6)
    np.testing.assert_allclose(given["p_value"], p_value, rtol=1e-6, atol=1e-300)
    assert given["verdict"] == verdict, (given, verdict)
    return verdict


def invent(count, factor, noise):
    """Wall time, CPU time, a size and a score that may be negative."""
    times = factor * random.lognormal([[3], [1], [12]], noise, (3, count))
    return [*times, random.normal(factor - 1, noise, count)]


def results(figures):
    return [result(w, c, size=size, score=score) for w, c, size, score in zip(*figures)]


def check_intervals(custody, cases):
    sides = [
        (invent(old, 1, 0.03), invent(new, factor, noise)) for (old, new), factor, noise in cases
    ]
    old, new = ({str(i): results(pair[s]) for i, pair in enumerate(sides)} for s in (0, 1))
    trials = compare(custody, old, new)["trials"]
    assert len(trials) == len(cases)
    times = "faster", "slower", "no clear difference"
    others = "lower", "higher", "no clear difference"
    alpha = OTHERS_ALPHA / (3 * len(cases))
    seen = set()
    for trial, pair in zip(trials, sides):
        wall, cpu, size, score = zip(*pair)
        seen.add(check(trial["wall_ms"], yuen, *wall, WALL_ALPHA / len(cases), times))
        seen.add(check(trial["cpu_ms"], yuen, *cpu, alpha, times))
        seen.add(check(trial["metrics"]["size"], welch, *size, alpha, others))
        seen.add(check(trial["metrics"]["score"], welch, *score, alpha, others))
        np.testing.assert_allclose(trial["metrics"]["size"]["old"], stats.gmean(size[0]), 1e-10)
    return seen


def check_failures(custody):
    """Trials that both pass and fail on each side are judged by Fisher's exact test."""
    cases = list(itertools.product((1, 4, 12), range(1, 30, 2)))
    old, new = (
        {
            str(case): [result(1, outcome="failed")] * case[side]
            + [result(1)] * (runs - case[side])
            for case in cases
        }
        for side, runs in enumerate((24, 30))
    )
    expected = [
        str((before, now))
        for before, now in cases
        if stats.fisher_exact([[now, 30 - now], [before, 24 - before]], "greater").pvalue
        < FAILURES_ALPHA / len(cases)
    ]
    assert 0 < len(expected) < len(cases)
    assert compare(custody, old, new)["newly_failing"] == expected


def main(custody):
    cases = list(itertools.product(SIZES, (0.5, 1, 1.1), (0.002, 0.03, 0.3)))
    assert len(check_intervals(custody, cases)) == 5
    for size in SIZES:
        check_intervals(custody, [(size, 1.05, 0.03)])
    check_failures(custody)
    print(f"{4 * (len(cases) + len(SIZES))} intervals and Fisher's test agree with SciPy")


if __name__ == "__main__":
    main(sys.argv[1])
