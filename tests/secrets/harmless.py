"""What masking must leave alone: text with no secret in it, prompts, and a peer's lines."""

import os
import select
import subprocess
from pathlib import Path

from samples import word

ROOT = Path(__file__).resolve().parents[2]

# The tests and the manual are left out, since they show secrets on purpose.
CORPUS = {
    "sources": "find supervisor helper teardown bridge "
    "-name '*.[ch]' -o -name '*.py' -o -name '*.sh' | xargs cat",
    "compiler": "gcc -v -H -I. -fsyntax-only -Wall -Wpadded -Wconversion helper/mask/*.c",
    "apt": "apt-config dump; cat /var/log/apt/term.log /var/lib/dpkg/status",
    "git log": "git log --stat --format=fuller -n 1000",
}


def ci_environment(rng, folder):
    return {
        "PATH": os.environ["PATH"],
        "CUSTODY_STATE_DIR": str(folder / "state"),
        "CI": "true",
        "PWD": str(ROOT),
        "GITHUB_REPOSITORY": "example/custody",
        "GITHUB_TOKEN": "ghs_" + word(rng, 36),
        "NPM_TOKEN": "npm_" + word(rng, 36),
        "AWS_ACCESS_KEY_ID": "AKIA" + word(rng, 16).upper(),
        "AWS_SECRET_ACCESS_KEY": word(rng, 40),
        "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/secrets/token",
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"https://example.com/{word(rng, 32)}/idtoken?v=2.0",
        "GOOGLE_APPLICATION_CREDENTIALS": "/usr/share/keys/service_account.json",
        "GCP_CREDENTIALS": f'{{"type": "service_account", "private_key": "{word(rng, 64)}"}}',
        "DATABASE_URL": f"postgres://postgres:{word(rng, 20)}@localhost:5432/postgres",
        "POSTGRES_PASSWORD": "postgres",
        "MYSQL_ROOT_PASSWORD": "root",
        "REDIS_PASSWORD": "password",
        "SSH_AUTH_SOCK": "/tmp/ssh-agent/agent.1",
        "GIT_AUTHOR_NAME": "Maintainer",
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "4096",
        "SECRET_BACKEND": "environment",
    }


def false_positives(custody, environment):
    """Prints how many lines of each text were changed, and returns their number."""
    total = 0
    for name, script in CORPUS.items():
        text = subprocess.run(
            script,
            shell=True,
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        ).stdout
        masked = subprocess.check_output(
            [custody, "run", "--redact-auto", "--", "cat"], input=text, env=environment, timeout=60
        )
        lines = text.splitlines()
        changed = sorted(set(masked.splitlines()) - set(lines))
        count = 0 if masked == text else max(len(changed), 1)
        print(f"{name}: {count} of {len(lines)} lines changed ({len(text)} bytes)")
        for line in changed[:5]:
            print(f"    {line[:160]}")
        total += count
    return total


def held_back(custody, environment):
    """Talks to `cat` through the masker, and returns the first message that does not come back."""
    messages = [b"Password: ", b"Continue? [y/N] ", b">>> ", b"$ ", b"Enter your token: "]
    messages += [
        b'{"jsonrpc":"2.0","id":1,"result":"a\\nb"}\n',
        b'Content-Length: 8\r\n\r\n{"id":2}',
    ]
    messages += [environment["AWS_SECRET_ACCESS_KEY"][9:14].encode() + b"\n", b"sk-\n"]
    with subprocess.Popen(
        [custody, "run", "--redact-auto", "--", "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        bufsize=0,
    ) as peer:
        for message in messages:
            peer.stdin.write(message)
            answer = b""
            while len(answer) < len(message) and select.select([peer.stdout], [], [], 10)[0]:
                answer += peer.stdout.read(4096) or message + b" (ended)"
            if answer != message:
                return message
    return None
