"""Runs the benchmarks. Each is a module NAME_bench.py here, with a docstring and run(bench)."""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path
from types import ModuleType

from measure import Bench

SUFFIX = "_bench"
NOTABLE_STEAL = 0.05


def ticks() -> tuple[int, int]:
    """The CPU time that was used since boot, and the time that a hypervisor held back."""
    user, nice, system, _, _, irq, softirq, steal = map(
        int, Path("/proc/stat").read_text().split()[1:9]
    )
    return user + nice + system + irq + softirq, steal


def run_one(module: ModuleType, build: Path) -> None:
    before = ticks()
    # Under the build folder, so that the journal is on a disk, as a user's is.
    with tempfile.TemporaryDirectory(dir=build) as state:
        os.environ["CUSTODY_STATE_DIR"] = state
        module.run(Bench(build))
    used, stolen = (now - then for now, then in zip(ticks(), before))
    if stolen > used * NOTABLE_STEAL:
        print(f"  disturbed: the host held back {stolen / (used + stolen):.0%} of the CPU time")


def main():
    modules = sorted(Path(__file__).parent.glob(f"*{SUFFIX}.py"))
    known = [module.stem.removesuffix(SUFFIX) for module in modules]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(known):
        parser.error(f"there is no benchmark {name}; choose from {', '.join(known)}")

    print(
        f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores,"
        f" uid {os.geteuid()}, load {os.getloadavg()[0]:.1f}"
    )
    build = arguments.build.resolve()
    for name in arguments.names or known:
        module = importlib.import_module(name + SUFFIX)
        print(f"\n{name}: {module.__doc__}")
        run_one(module, build)


if __name__ == "__main__":
    main()
