"""check_pages.py CUSTODY FOLDER: opens reports and comparisons of made-up results in Chromium.

Each page must fit 1,200 pixels, fetch nothing, log no error, and sort by every column.
"""

import itertools
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1200
SHOT = {"x": 0, "y": 0, "width": WIDTH, "height": 4000}
UNITS = {"ms": 1, "s": 1000, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
OUTCOMES = ("passed", "failed", "timeout", "limit", "unverified")
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll('.table')]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.textContent.slice(0, 80))"""
ROWS = """group => [...group.querySelectorAll('tbody tr')]
    .map(row => [...row.cells].map(cell => cell.textContent.trim()))"""


def trial(name, params, wall, metrics, outcomes=("passed",) * 10):
    label = ",".join(f"{key}={value}" for key, value in params.items())
    return f"{name}[{label}]" if params else name, params, wall, metrics, outcomes


def compressors(is_new):
    for (tool, cost), level in itertools.product({"gzip": 9, "xz": 160}.items(), range(1, 10)):
        wall = cost * level * ({3: 1.3, 7: 0.8}.get(level, 1) if is_new else 1)
        metrics = {"bytes": 9e6 / (level + cost / 20) + is_new * 1e4, "gain": level - 4.5}
        yield trial("pack", {"tool": tool, "level": str(level)}, wall, metrics)
    yield trial("unpack", {}, 5, {}, ["failed" if is_new else "passed"] * 10)
    yield trial("added" if is_new else "removed", {}, 5, {})


def wide(is_new):
    for number in range(1, 6):
        params = {"parameter" * 6 + str(i): "W" * 90 if i else str(10**number) for i in range(7)}
        metrics = {"metric" * 10 + str(i): (-1.23456789e7) ** (i + 1) * number for i in range(9)}
        yield trial("W" * 300, params, 1e6 * (1 + is_new), metrics, OUTCOMES + ("passed",) * 5)


def counters(is_new):
    for number in range(1, 4):
        metrics = {f"counter_number_{i}": 7.7 ** (9 + i) * number + is_new for i in range(8)}
        yield trial("count", {"threads": str(number)}, 123 * (1 + is_new), metrics)


def long(is_new):
    for size in range(1, 601):
        yield trial("sort", {"size": str(size)}, size * (3 + is_new), {}, ["passed"] * 3)


def invent(folder, trials):
    chance = random.Random(folder.name)
    folder.mkdir(parents=True)
    with (folder / "results.jsonl").open("w") as results:
        for position, (name, params, wall, metrics, outcomes) in enumerate(trials):
            for repeat, outcome in enumerate(outcomes):
                time = wall * chance.lognormvariate(0, 0.03) * chance.choice([1] * 60 + [1.6])
                result = {
                    "result_version": 1,
                    "run": f"{folder.name}-{position}-{repeat}",
                    "id": name,
                    "digest": name,
                    "position": position,
                    "outcome": outcome,
                    "exit_status": 3,
                    "leaks": {"process": 1} if outcome == "failed" else {},
                    "stdout": {"tail": "reading\n" + "x" * 500},
                    "stderr": {"tail": "<b>bad header</b>\n"},
                    "params": params,
                    "metrics": metrics,
                    "usage": {"wall_ms": time, "cpu_ms": time / 2, "peak_memory_bytes": wall * 1e5},
                }
                print(json.dumps(result), file=results)


def shown_number(text):
    number, _, unit = text.partition(" ")
    try:
        return float(number.rstrip("x")) * (UNITS[unit] if unit else 1)
    except (KeyError, ValueError):
        return None


def check_sorting(group):
    """Returns how many columns were numbers, as a reader sees them."""
    before = sorted(group.evaluate(ROWS))
    numeric = 0
    for column, heading in enumerate(group.locator("thead").first.locator("button").all()):
        for is_descending in (False, True):
            heading.click()
            rows = group.evaluate(ROWS)
            assert sorted(rows) == before
            cells = [row[column] for row in rows]
            assert cells == sorted(cells, key=lambda cell: cell == "-"), cells
            numbers = [shown_number(cell) for cell in cells if cell != "-"]
            if None not in numbers:
                assert numbers == sorted(numbers, reverse=is_descending), cells
                numeric += 1
    return numeric


def check_page(browser, path):
    page = browser.new_page(viewport={"width": WIDTH, "height": 900})
    events = []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=path.with_suffix(f".{scheme}.png"), full_page=True, clip=SHOT)
    groups = page.locator(".rows:has(.numbers)")
    assert check_sorting(groups.first) > 0
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate(TOO_WIDE) == [], page.evaluate(TOO_WIDE)
    assert events == [path.as_uri()], events
    page.close()
    print("ok", path.name)


def main(custody, folder):
    shutil.rmtree(folder, ignore_errors=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for suite in (compressors, wide, counters, long):
            old, new = (folder / f"{suite.__name__}-{side}" for side in ("old", "new"))
            invent(old, suite(False))
            invent(new, suite(True))
            for command in (["report", new], ["compare", "--fail-on-regression", "5", old, new]):
                path = folder / f"{suite.__name__}-{command[0]}.html"
                with path.open("w") as page:
                    status = subprocess.run([custody, *command, "--html"], stdout=page).returncode
                assert status == (command[0] == "compare"), status
                check_page(browser, path)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
