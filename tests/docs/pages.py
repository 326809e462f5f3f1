"""Holds the README, the pages in docs/ and the manual to the program. docs_test.c drives it.

    pages.py ROOT run PAGE [OLD NEW]...   runs the page's shell examples here, with OLD made NEW
    pages.py ROOT show PAGE LANGUAGE      prints its first block in that language
    pages.py ROOT links                   every relative link and anchor resolves
    pages.py ROOT options                 every command and option of `custody` is on some page

A `sh` block is a script for `bash -e`. In a `console` block each `$ ` line must print what follows
it, where `...` is any text and a decimal fraction is any other; and it must exit 0, unless the next
is `echo $?`. A `cat` of a file that is not there makes that file. A block is left out only if the
line above it is `<!-- not run: REASON -->`.
"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FENCE = re.compile(r"^(<!-- not run: \S[^\n]* -->\n)?( *)```(\w*)\n(.*?)^\2```$", re.M | re.S)
ROFF_EXAMPLE = re.compile(r"^\.EX\n(.*?)^\.EE$", re.M | re.S)
SHELLS = ("sh", "bash", "shell")
BASH = ["bash", "--norc", "-o", "pipefail"]


class Block(NamedTuple):
    language: str
    text: str
    is_excused: bool = False


def blocks(page: Path) -> list[Block]:
    text = page.read_text("utf-8")
    if page.suffix == ".md":
        return [Block(kind, body, bool(mark)) for mark, _, kind, body in FENCE.findall(text)]
    plain = text.replace("\\-", "-").replace("\\(aq", "'")
    return [Block("sh", body) for body in ROFF_EXAMPLE.findall(plain)]


def run_script(script: str) -> Iterator[str]:
    if status := subprocess.run([*BASH, "-ec", script], check=False).returncode:
        yield f"exit status {status} from:\n{script}"


def is_as_shown(shown: str, printed: str) -> bool:
    pattern = re.sub(r"\d+\\\.\d+", lambda _: r"\d+\.\d+", re.escape(shown))
    return bool(re.fullmatch(pattern.replace(re.escape("..."), ".*"), printed, re.S))


def run_session(session: str) -> Iterator[str]:
    steps: list[tuple[str, str]] = re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M
    )
    if not steps:
        yield f"no command in:\n{session}"
    for command, shown in steps:
        if (cat := re.fullmatch(r"cat ([\w.-]+)", command)) and not Path(cat[1]).exists():
            Path(cat[1]).write_text(shown, "utf-8")
    with tempfile.TemporaryDirectory() as folder:
        script = f"keep() {{ echo $1 >{shlex.quote(folder)}/$2.status; return $1; }}\n"
        for number, (command, _) in enumerate(steps):
            script += f"{{ {command}\n}} >>{shlex.quote(folder)}/{number} 2>&1; keep $? {number}\n"
        subprocess.run([*BASH, "-c", script], check=False)
        for number, (command, shown) in enumerate(steps):
            printed = Path(folder, str(number)).read_text("utf-8")
            status = int(Path(folder, f"{number}.status").read_text())
            is_asked = number + 1 < len(steps) and steps[number + 1][0] == "echo $?"
            if (status and not is_asked) or not is_as_shown(shown, printed):
                yield f"$ {command}\nexited {status} with:\n{printed}but the page has:\n{shown}"


def run(page: Path, changes: list[str]) -> Iterator[str]:
    examples = [block for block in blocks(page) if not block.is_excused]
    for old, new in zip(changes[::2], changes[1::2]):
        if not any(old in block.text for block in examples):
            yield f"no example has {old!r}"
            return
        examples = [block._replace(text=block.text.replace(old, new)) for block in examples]
    for block in examples:
        if block.language in SHELLS:
            yield from run_script(block.text)
        elif block.language == "console":
            yield from run_session(block.text)


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them, but for the numbers that it gives to repeated headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[str, Path, str]]:
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield link, (page.parent / name if name else page).resolve(), anchor


def check_links(pages: list[Path]) -> Iterator[str]:
    for page in pages:
        for link, target, anchor in links(page):
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page.name}: {link} leads nowhere"
    listed = {target for _, target, _ in links(pages[0])}
    yield from (f"the README has no link to {page.name}" for page in set(pages[1:]) - listed)


def from_help(pattern: str, *command: str) -> list[str]:
    said = subprocess.check_output(["custody", *command, "--help"], text=True)
    return re.findall(pattern, said, re.M)


def check_options(pages: list[Path]) -> Iterator[str]:
    text = "\n".join(map(prose, pages))
    commands = from_help(r"^  ([a-z]+) ")
    options = {name for command in commands for name in from_help(r"^  (--[\w-]+)", command)}
    if not options:
        yield "--help lists no option"
    for name in [f"custody {command}" for command in commands] + sorted(options):
        if not re.search(rf"[` ]{name}(?![\w-])", text):
            yield f"no page describes {name}"


def main(folder: str, action: str, *arguments: str) -> None:
    root = Path(folder).resolve()
    if action == "show":
        page, language = arguments
        print(next(each.text for each in blocks(root / page) if each.language == language), end="")
        return
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    if action == "run":
        faults = [f"{arguments[0]}: {it}" for it in run(root / arguments[0], list(arguments[1:]))]
    else:
        faults = list({"links": check_links, "options": check_options}[action](pages))
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
