"""starting and ending /bin/true, as medians of interleaved rounds"""

ROUNDS = 1000
TARGET_RATIO = 1.25
BASELINE = "tini -s -g"
SUPERVISED = ("custody run", "custody run --contain subreaper")


def run(bench):
    commands = {"alone": ["/bin/true"]}
    programs = {"tini": bench.program("tini"), "custody": bench.custody}
    for label in (BASELINE, *SUPERVISED):
        name, *arguments = label.split()
        commands[label] = [programs[name], *arguments, "--", "/bin/true"]

    medians = bench.median_ms(commands, ROUNDS)
    for label, median in medians.items():
        bench.report(label, median, "ms")
    for label in SUPERVISED:
        bench.report(label, medians[label] / medians[BASELINE], "times tini", TARGET_RATIO)
