"""The executable that the wheel carries, and the example."""

import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import custody
import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture
def stand_in(monkeypatch):
    def install(script):
        program = Path("stand-in").absolute()
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("CUSTODY_PROGRAM", str(program))

    return install


def test_the_wheel_needs_nothing_else(monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    assert custody.run([sys.executable, "-V"]).wait()["exit_code"] == 0
    assert (resources.files("custody") / "py.typed").is_file()
    assert all("extra ==" in requirement for requirement in metadata.requires("custody"))
    said = subprocess.check_output([Path(sys.executable).with_name("custody"), "--version"])
    assert metadata.version("custody").encode() in said


def test_without_its_own_executable_it_looks_on_the_path(monkeypatch):
    monkeypatch.setattr(custody._server, "CARRIED", Path("/absent"))
    assert custody.run(["true"]).wait()["exit_code"] == 0
    monkeypatch.setenv("PATH", "/absent")
    with pytest.raises(custody.Error, match="cannot find custody"):
        custody.run(["true"])


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("CUSTODY_PROGRAM", "/absent")
    with pytest.raises(custody.Error, match="cannot execute /absent") as raised:
        custody.run(["true"], stdin=custody.PIPE)
    assert raised.value.code == "program"


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("""echo '{"event":"hello","protocol":2,"version":"9"}'; cat""", "9 has protocol 2"),
        ("echo usage", "no event"),
        ("exit 125", "without a greeting"),
    ],
)
def test_another_protocol_is_refused(stand_in, script, why):
    stand_in(script)
    with pytest.raises(custody.Error, match=why) as raised:
        custody.run(["true"])
    assert raised.value.code == "protocol"


def test_unknown_events_are_skipped_and_unknown_keys_kept(stand_in):
    additions = r"""s/"receipt":{/&"novel":7,/; a{"event":"novel","id":"run"}"""
    stand_in(f"""custody "$@" | sed -u '{additions}'""")
    assert custody.run(["true"]).wait()["novel"] == 7


def test_the_mcp_example_removes_what_its_server_left():
    client, server = (EXAMPLES / f"mcp_stdio_{name}.py" for name in ("client", "server"))
    said = subprocess.check_output([sys.executable, client, sys.executable, server], text=True)
    started, removed = said.splitlines()
    assert removed == started.replace("started", "removed")
