"""The ways in which custody learns of a secret, and the places where it could then show it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

NAMES = ("GITHUB_TOKEN", "DB_PASSWORD", "OPENAI_API_KEY", "CLIENT_SECRET", "AWS_SECRET_ACCESS_KEY")
KEYS = ("token", "api_key", "apiKey", "authorization", "credential", "private_key")
END = b"end of the output\n"


class Scene:
    """One secret and what was printed of it. All that custody produces is kept under `out`."""

    def __init__(self, custody, folder, rng, value, text):
        self.custody, self.folder, self.rng, self.value = custody, folder, rng, value
        self.text = text + END
        self.out = folder / "out"
        self.out.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "CUSTODY_STATE_DIR": str(self.out / "state"),
        }
        replay = [sys.executable, "-IS", str(Path(__file__).with_name("replay.py"))]
        self.replay = shlex.join([*replay, self.file("text", self.text), str(rng.random())])
        # The journal entry and `ps` can be seen only while the run lasts.
        self.script = (
            f"{self.replay}; cat $(find out/state -type f) >out/journal; "
            f"{shlex.quote(custody)} ps >out/ps; {shlex.quote(custody)} ps --json >>out/ps"
        )
        self.receipt = ("--receipt", "out/receipt", "--tail", str(rng.choice((300, 2000, 60000))))

    def file(self, name, data):
        (self.folder / name).write_bytes(data)
        return name

    def call(self, *words, status=0, searched=True):
        done = subprocess.run(
            [self.custody, *words],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=False,
        )
        if searched:
            for name, data in (("stdout", done.stdout), ("stderr", done.stderr)):
                with (self.out / f"{words[0]}.{name}").open("ab") as file:
                    file.write(data)
        assert done.returncode == status, f"{words[0]}: {done.returncode}, {done.stderr[-300:]}"
        return done

    def masked_run(self, *options):
        done = self.call("run", *self.receipt, *options, "--", "sh", "-c", self.script)
        assert done.stdout.endswith(END) and done.stderr.endswith(END), "output was lost"

    def plain_run(self, *arguments):
        command = ("sh", "-c", self.script, "sh", *arguments)
        done = self.call("run", *self.receipt, "--", *command, searched=False)
        assert done.stdout == done.stderr == self.text, "output was changed with no option"
        assert END.strip() in (self.out / "receipt").read_bytes(), "the receipt has no tail"

    def export(self):
        name = self.rng.choice(NAMES)
        self.environment[name] = self.value
        return name


def no_option(scene):
    scene.export()
    scene.plain_run(scene.value)


def argument(scene):
    value = scene.value
    forms = (["--token", value], [f"--api-key={value}"], [f"DB_PASSWORD={value}"])
    scene.plain_run(*scene.rng.choice(forms))


def redact_auto(scene):
    scene.export()
    scene.masked_run("--redact-auto")


def redact_env(scene):
    scene.environment["PLAIN_VALUE"] = scene.value
    scene.masked_run("--redact-env", scene.rng.choice(("PLAIN_VALUE", "PLAIN_*")))


def misspelt_name(scene):
    scene.masked_run("--redact-env", scene.export()[:-1])


def redact_file(scene):
    fields = {"type": "service_account", "port": 8080, "key": scene.value}
    forms = (
        scene.value,
        f"DEBUG=true\nKEY={shlex.quote(scene.value)}\n",
        json.dumps(fields, indent=1),
    )
    scene.masked_run("--redact-file", scene.file("credentials", scene.rng.choice(forms).encode()))


def handshake(scene):
    line = json.dumps({scene.rng.choice(KEYS): scene.value}) + "\n"
    helper = f"cat text >&2; cat {scene.file('line', line.encode())}; cat >/dev/null"
    done = scene.call("helper", *scene.receipt, "--exec", scene.script, "--", "sh", "-c", helper)
    assert done.stdout.endswith(END), "output was lost"


def batch(scene):
    scene.export()
    trials = scene.file("trials.txt", f"{scene.replay}; exit 3\n".encode())
    scene.call("batch", "--out", "out/results", trials, status=1)
    assert any(END in log.read_bytes() for log in scene.out.glob("results/logs/*")), "no log"
    for form in ("json", "csv", "junit", "html"):
        scene.call("report", f"--{form}", "out/results")


def sweep(scene):
    scene.export()
    step = "cat text >&2; test -e mended"
    scene.call("run", *scene.receipt, "--cleanup", step, "--", "true", status=123)
    scene.call("sweep", status=123)
    scene.file("mended", b"")
    scene.call("sweep")


def format_in_tail(scene):
    scene.plain_run()


def format_in_stream(scene):
    scene.masked_run("--redact-auto")


def format_in_batch(scene):
    trials = scene.file("trials.txt", f"{scene.replay}\n".encode())
    scene.call("batch", "--out", "out/results", trials)


BY_NAME = (
    no_option,
    argument,
    redact_auto,
    redact_env,
    misspelt_name,
    redact_file,
    handshake,
    batch,
    sweep,
)
BY_FORMAT = (format_in_tail, format_in_stream, format_in_batch)
