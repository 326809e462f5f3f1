"""starting and ending /bin/true, as medians of interleaved rounds"""

ROUNDS = 1000
BASELINE = "tini -s -g"
TARGET_RATIOS = {
    "custody run": 1.6,
    "custody run --contain subreaper": 1.6,
    "custody-static run": 1.4,
    "custody-static run --contain subreaper": 1.4,
}


def run(bench):
    commands = {"alone": ["/bin/true"]}
    programs = {
        "tini": bench.program("tini"),
        "custody": bench.custody,
        "custody-static": f"{bench.custody}-static",
    }
    for label in (BASELINE, *TARGET_RATIOS):
        name, *arguments = label.split()
        commands[label] = [programs[name], *arguments, "--", "/bin/true"]

    medians = bench.median_ms(commands, ROUNDS)
    for label, median in medians.items():
        bench.report(label, median, "ms")
    for label, target in TARGET_RATIOS.items():
        bench.report(label, medians[label] / medians[BASELINE], "times tini", target)
