"""a held pod against kubectl exec, and what a batch costs a cluster, on a private one"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from measure import Bench

IMAGE = "localhost/busybox:1"
ROUNDS = 40
TARGET_RATIO = 0.1
FEW, MANY = 20, 200
TARGET_GROWTH = 1.1
JOBS = 20
LARGE_BATCH = 1000


def compare_exec(bench):
    hold = [bench.custody, "sandbox", "kubernetes", "--image", IMAGE, "--hold"]
    with subprocess.Popen(hold, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as holder:
        try:
            held = json.loads(holder.stdout.readline())
            pod = subprocess.check_output(["kubectl", "get", "pods", "-o", "name"], text=True)
            commands = {
                "kubectl exec": [bench.program("kubectl"), "exec", "-q", pod.strip(), "--", "true"],
                "custody exec": [bench.custody, "exec", held["run"], "--", "true"],
            }
            medians = bench.median_ms(commands, ROUNDS, warm_up=2)
        finally:
            holder.terminate()
    for label, median in medians.items():
        bench.report(label, median, "ms")
    theirs, ours = medians.values()
    bench.report("the second over the first", ours / theirs, "times", TARGET_RATIO)


def start_batch(bench, command, trials):
    """As the user whose requests the API server logs."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["CLUSTER"]))
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": "test-counted"}
    (folder / "config").write_text(json.dumps(config))
    (folder / "trials").write_text(f"{command}\n" * trials)
    options = ["--sandbox=kubernetes", f"--image={IMAGE}", f"--jobs={JOBS}", "--fail-fast"]
    return subprocess.Popen(
        [bench.custody, "batch", "--quiet", *options, "trials"],
        cwd=folder,
        env={**os.environ, "KUBECONFIG": str(folder / "config")},
    )


def requests_so_far():
    log = Path(os.environ["CLUSTER"], "audit.jsonl").read_text()
    return Counter(json.loads(line)["verb"] for line in log.splitlines())


def requests_per_trial(bench, trials):
    before = requests_so_far()
    if start_batch(bench, "true", trials).wait() != 0:
        raise SystemExit("the batch failed")
    made = requests_so_far() - before
    each = sum(made.values()) / trials
    verbs = ", ".join(f"{count / trials:g} {verb}" for verb, count in sorted(made.items()))
    bench.report(f"requests for each of {trials} trials", each, f"({verbs})")
    return each


def words_of(pid, name):
    """None for a process that has ended, as those that start a trial do."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def family(pid):
    children = words_of(pid, f"task/{pid}/children") or []
    return [pid, *(member for child in children for member in family(child))]


def pss_mib(pid):
    words = words_of(pid, "smaps_rollup")
    return int(words[words.index("Pss:") + 1]) / 1024 if words else 0


def sleepers(seconds):
    found = subprocess.run(["pgrep", "-fx", f"sleep {seconds}"], capture_output=True)
    return len(found.stdout.split())


def report_footprint(bench):
    seconds = f"900.{os.getpid()}"
    with start_batch(bench, f"exec sleep {seconds}", JOBS) as batch:
        try:
            while sleepers(seconds) < JOBS:
                if batch.poll() is not None:
                    raise SystemExit("the batch ended too soon")
                time.sleep(0.5)
            processes = [size for size in map(pss_mib, family(batch.pid)) if size]
            memory = sum(processes) / JOBS
        finally:
            batch.terminate()
    bench.report("processes here for each running trial", len(processes) / JOBS, "")
    bench.report("their PSS", memory, "MiB")
    bench.report(f"that for {LARGE_BATCH} trials at once", memory * LARGE_BATCH / 1024, "GiB")


def run_in_cluster(bench):
    compare_exec(bench)
    report_footprint(bench)
    few = requests_per_trial(bench, FEW)
    many = requests_per_trial(bench, MANY)
    bench.report("the second over the first", many / few, "times", TARGET_GROWTH)


def run(bench):
    if os.geteuid() != 0:
        print("  skipped: a private cluster takes root")
        return
    build = Path(bench.custody).parent
    with_cluster = Path(__file__).parents[1] / "kubernetes" / "with_cluster.sh"
    tools = build / "tests" / "tools" / "kubernetes"
    sys.stdout.flush()
    subprocess.run(["bash", with_cluster, tools, sys.executable, "-B", __file__, build], check=True)


if __name__ == "__main__":
    run_in_cluster(Bench(Path(sys.argv[1])))
