"""layout.py PROGRAM MAP: prints supervisor/startup.ld, from the code that a plain run executes.

PROGRAM is the static link, and MAP is the linker's map of it. It needs x86-64 and ptrace.
"""

import bisect
import ctypes
import os
import re
import sys
import tempfile
from collections import defaultdict

PREFACE = """\
/* Puts the code and the data that a plain run uses side by side, so that it takes few page faults.
 * `make layout` writes this file. Only speed depends on its being up to date. */"""

TRACEME, PEEKUSER, SINGLESTEP, DETACH, SETOPTIONS = 0, 3, 9, 17, 0x4200
FOLLOW_FORK_VFORK_AND_EXEC, DIE_WITH_TRACER = 0x16, 0x100000
EVENT_EXEC = 4
INSTRUCTION_POINTER = 16 * 8
LARGEST_VARIABLE = 4096

# Data that is used by another file's code, which the trace cannot show.
LIBC_DATA = """
    dl-debug-symbols environ exit libc_single_threaded lowlevellock pthread_once vars varshift
"""
ALSO_USED = {"*/supervisor/cli/commands.o", "*/helper/containment.o"}
ALSO_USED |= {f"*libc.a:{name}.o" for name in LIBC_DATA.split()}

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4
ptrace.restype = ctypes.c_long


def executed_offsets(program, state):
    """The front's and the keeper's, from stepping through both. The command is let go."""
    front = os.fork()
    if front == 0:
        ptrace(TRACEME, 0, 0, 0)
        os.execve(program, [program, "run", "--", "/bin/true"], {"CUSTODY_STATE_DIR": state})
    pid, status = os.waitpid(front, 0)
    ptrace(SETOPTIONS, front, 0, FOLLOW_FORK_VFORK_AND_EXEC | DIE_WITH_TRACER)
    with open(f"/proc/{front}/maps") as maps:
        base = next(int(line.split("-")[0], 16) for line in maps if program in line)

    fronts, keepers = set(), set()
    while pid != front or os.WIFSTOPPED(status):
        if status >> 16 == EVENT_EXEC:
            ptrace(DETACH, pid, 0, 0)
        elif os.WIFSTOPPED(status):
            offsets = fronts if pid == front else keepers
            offsets.add(ptrace(PEEKUSER, pid, INSTRUCTION_POINTER, 0) - base)
            ptrace(SINGLESTEP, pid, 0, 0)
        pid, status = os.wait()
    if status != 0:
        sys.exit("layout.py: the run failed")
    return sorted(fronts), sorted(keepers)


def input_sections(path):
    """Yields the name, address, size and file of each, the file as a pattern for the linker."""
    with open(path) as text:
        placed = text.read().split("Linker script and memory map")[1]
    for name, address, size, file in re.findall(
        r"^ (\.\S+)\s+(0x\w+) +(0x\w+) (\S+)", placed, re.M
    ):
        member = re.fullmatch(r".*/(.+\.a)\((.+)\)", file)
        if member:
            yield name, int(address, 16), int(size, 16), f"*{member[1]}:{member[2]}"
        else:
            own = file.rsplit("/obj/", 1)[1] if "/obj/" in file else os.path.basename(file)
            yield name, int(address, 16), int(size, 16), f"*/{own}"


def print_group(kind, place, *parts):
    print(f"\nSECTIONS {{ {kind}.plain : {{")
    for names_by_file in parts:
        for file, names in sorted(names_by_file.items()):
            print(f"    {file}({' '.join(sorted(names))})")
    print(f"}} }} INSERT {place};")


def has_any(offsets, address, size):
    return bisect.bisect_left(offsets, address) < bisect.bisect_left(offsets, address + size)


def main(program, link_map):
    with tempfile.TemporaryDirectory() as state:
        fronts, keepers = executed_offsets(os.path.realpath(program), state)
    sections = [section for section in input_sections(link_map) if section[2] > 0]

    # A fork maps code anew, so each process has its own in one piece: what both run is in between.
    code = {ran: defaultdict(set) for ran in ((True, False), (True, True), (False, True))}
    for name, address, size, file in sections:
        ran = has_any(fronts, address, size), has_any(keepers, address, size)
        if any(ran) and name.startswith(".text"):
            # Each compiler has its own endings for the parts of a function, and for its copies.
            code[ran][file].add(re.sub(r"\.(part|isra|constprop)\..*", "*", name))

    constants, variables = defaultdict(set), defaultdict(set)
    for name, _, size, file in sections:
        is_used = any(file in files for files in (*code.values(), ALSO_USED))
        if is_used and name.startswith(".rodata"):
            constants[file].add(".rodata*")
        elif is_used and name.startswith(".bss") and size <= LARGEST_VARIABLE:
            variables[file].add(re.sub(r"\.\d+$", ".*", name))

    print(PREFACE)
    print_group(".text", "BEFORE .text", *code.values())
    print_group(".rodata", "AFTER .rela.plt", constants)
    print_group(".bss", "BEFORE .bss", variables)


if __name__ == "__main__":
    main(*sys.argv[1:])
