"""Whole evaluations on the mock model."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import custody
import inspect_ai
import pytest
from custody._inspect_config import read_config
from image import output
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import sandbox
from script import scripted, shell

HERE = Path(__file__).parent
STUCK = """
import sys, inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from script import scripted, shell

samples = [Sample("go", sandbox=("custody", config)) for config in sys.argv[1:]]
task = inspect_ai.Task(samples, solver=[use_tools(bash()), generate()])
stuck = shell("setsid sleep 600 & echo $! $PWD >$MARK.new; mv $MARK.new $MARK; sleep 600")
inspect_ai.eval(task, scripted(stuck), max_sandboxes=2)
"""


def evaluate(config, samples, *calls, first=(), **options):
    steps = [*first, use_tools(bash(), text_editor()), generate()]
    task = inspect_ai.Task(samples, solver=steps, scorer=includes(), sandbox=("custody", config))
    return inspect_ai.eval(task, scripted(*calls), **options)[0]


def results(sample):
    return [message.error or message.text for message in sample.messages if message.role == "tool"]


def runs():
    return json.loads(output("custody", "ps", "--json"))


def containers(image):
    return output("docker", "ps", "--all", "--quiet", "--filter", f"ancestor={image}").split()


def until(condition):
    while not condition():
        time.sleep(0.05)


def test_tools_files_and_setup(image):
    samples = [
        Sample("go", target="done", files={"in/name": name}, setup="cat in/name >>made")
        for name in ("one", "two")
    ]
    log = evaluate(
        image,
        samples,
        ("text_editor", {"command": "create", "path": "/work/note", "file_text": " was here"}),
        (
            "text_editor",
            {"command": "str_replace", "path": "/work/note", "old_str": "was", "new_str": "is"},
        ),
        shell("cat made note"),
        shell("ls /sys/class/net/*/address"),
    )
    assert log.status == "success", log.error
    assert [results(sample)[2] for sample in log.samples] == ["one is here", "two is here"]
    assert results(log.samples[0])[3] == "/sys/class/net/lo/address\n"
    assert log.results.scores[0].metrics["accuracy"].value == 1
    assert (containers(image), runs()) == ([], [])


def test_a_dockerfile_is_built(image):
    Path("greeting").write_text("built")
    Path("Dockerfile").write_text(f"FROM {image}\nCOPY greeting /greeting\n")
    try:
        log = evaluate("Dockerfile", [Sample("go")], shell("cat /greeting"))
        assert results(log.samples[0]) == ["built"]
    finally:
        output("docker", "rmi", read_config("Dockerfile").options["image"])
    Path("Dockerfile").write_text(f"FROM {image}\nCOPY missing-file /\n")
    said = evaluate("Dockerfile", [Sample("go")]).error.message
    assert "cannot build" in said and "missing-file" in said


def test_local_samples_have_folders_of_their_own():
    Path("custody.yaml").write_text("backend: local\nenv: {GREETING: hello}\n")
    samples = [Sample("go", files={"name": name}) for name in ("one", "two")]
    log = evaluate("custody.yaml", samples, shell("echo $GREETING $(<name) $PWD"))
    said = [results(sample)[0].split()[-3:] for sample in log.samples]
    assert [words[:2] for words in said] == [["hello", "one"], ["hello", "two"]]
    assert not any(Path(words[2]).exists() for words in said)
    assert not Path("name").exists()


@pytest.mark.parametrize(
    "name, text, said",
    [
        ("compose.yaml", "services: {}", "cannot be configured with"),
        ("custody.yaml", "- docker", "must map names to values"),
        ("custody.yaml", "reuse: key", "samples would share"),
        ("custody.yaml", "{backend: ssh, dockerfile: x}", "needs the docker backend"),
    ],
)
def test_a_bad_configuration_is_refused(name, text, said):
    Path(name).write_text(text)
    assert said in evaluate(name, [Sample("go")]).error.message


@solver
def lose_the_sandbox():
    async def solve(state, generate):
        output("docker", "kill", (await sandbox().connection()).container)
        if state.input == "hide it":
            with pytest.raises(custody.SandboxLostError):
                await sandbox().read_file("/etc/passwd")
            state.completed = True
        return state

    return solve


def test_a_lost_sandbox_is_an_error_of_the_sample(image):
    samples = [Sample("go"), Sample("hide it")]
    log = evaluate(image, samples, shell("true"), first=[lose_the_sandbox()], fail_on_error=False)
    for sample in log.samples:
        assert "SandboxLostError" in sample.error.traceback
    assert log.results is None or log.results.completed_samples == 0
    assert (containers(image), runs()) == ([], [])


def test_nothing_is_left_of_a_killed_evaluation(image, tmp_path):
    mark = tmp_path / "mark"
    Path("local.json").write_text(json.dumps({"backend": "local", "env": {"MARK": str(mark)}}))
    Path("docker.json").write_text(json.dumps({"image": image, "env": {"MARK": "/mark"}}))
    argv = [sys.executable, "-c", STUCK, tmp_path / "local.json", tmp_path / "docker.json"]
    path = f"{os.environ['PYTHONPATH']}:{HERE}"
    with subprocess.Popen(argv, env={**os.environ, "PYTHONPATH": path}) as host:
        try:
            until(lambda: host.poll() is not None or mark.exists() and containers(image))
            daemon, folder = mark.read_text().split()
            look = ["docker", "exec", *containers(image), "test", "-e", "/mark"]
            until(lambda: subprocess.run(look, capture_output=True).returncode == 0)
            assert Path("/proc", daemon).exists() and Path(folder).exists()
        finally:
            host.kill()
    until(lambda: not runs())
    assert not Path("/proc", daemon).exists() and not Path(folder).exists()
    assert containers(image) == []


def test_cleanup_takes_dead_runs_and_the_one_that_is_named(image):
    cleanup = [Path(sys.executable).with_name("inspect"), "sandbox", "cleanup", "custody"]
    hold = ["custody", "sandbox", "docker", "--image", image, "--hold"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(hold, **pipes) as dead, subprocess.Popen(hold, **pipes) as live:
        dead_id, live_id = (json.loads(front.stdout.readline())["run"] for front in (dead, live))
        keeper = next(run["keeper_pid"] for run in runs() if run["run"] == dead_id)
        dead.send_signal(signal.SIGSTOP)
        os.kill(keeper, signal.SIGKILL)
        dead.kill()
        until(lambda: "abandoned" in [run["state"] for run in runs()])
        output(*cleanup)
        assert [run["run"] for run in runs()] == [live_id]
        assert len(containers(image)) == 1
        output(*cleanup, live_id)
        assert (containers(image), runs()) == ([], [])
