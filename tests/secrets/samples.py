"""Random secrets, and the search for what is left of one. It shares nothing with the masker."""

import base64
import html
import re
import string
import urllib.parse
from dataclasses import dataclass

WINDOW = 8
ALNUM = string.ascii_letters + string.digits
AWKWARD = "'\"$!&<>\\`*#;% äß€"


@dataclass
class Secret:
    kind: str
    value: str
    random_part: str


def word(rng, length, alphabet=ALNUM):
    return "".join(rng.choices(alphabet, k=length))


def with_awkward(rng, length, count):
    letters = list(word(rng, length))
    for index in rng.sample(range(1, length - 1), count):
        letters[index] = rng.choice(AWKWARD)
    return "".join(letters)


def random_secret(rng):
    length = rng.randint(20, 64)
    kinds = {
        "alnum": word(rng, length),
        "hex": word(rng, length, "0123456789abcdef"),
        "base64": word(rng, 1) + word(rng, length, ALNUM + "+/") + "=",
        "awkward": with_awkward(rng, length, 2),
        "very awkward": with_awkward(rng, length, length // 5),
        "url": word(rng, length),
    }
    kind, part = rng.choice(list(kinds.items()))
    return Secret(kind, f"postgres://app:{part}@localhost/app" if kind == "url" else part, part)


def known_token(rng):
    """A token that only its format gives away."""
    header = base64.urlsafe_b64encode(b'{"alg":"HS256","typ":"JWT"}').decode()
    fence = "-----{} PRIVATE KEY-----".format
    key = "\n".join(word(rng, 64, ALNUM + "+/") for _ in range(4))
    formats = {
        "GitHub": ("ghp_", word(rng, 36), ""),
        "GitHub fine-grained": ("github_pat_", f"{word(rng, 22)}_{word(rng, 59)}", ""),
        "OpenAI": ("sk-", word(rng, 48), ""),
        "AWS": ("AKIA", word(rng, 16, string.ascii_uppercase + "234567"), ""),
        "Slack": ("xoxb-", f"{word(rng, 12, string.digits)}-{word(rng, 24)}", ""),
        "JWT": (f"{header}.eyJ", f"{word(rng, 40)}.{word(rng, 43)}", ""),
        "PEM": (fence("BEGIN") + "\n", key, "\n" + fence("END")),
    }
    kind, (before, part, after) = rng.choice(list(formats.items()))
    return Secret(kind, before + part + after, part)


def windows(secret):
    """Every 8 bytes in a row of the random part, as it is and in base64 at each alignment."""
    part = secret.random_part.encode()
    forms = [part]
    for skip in range(3):
        rest = part[skip:]
        forms.append(base64.b64encode(rest[: len(rest) // 3 * 3]))
    return {form[at : at + WINDOW] for form in forms for at in range(len(form) - WINDOW + 1)}


def unescaped(match):
    hexadecimal, octal, point, other = match.groups()
    if point:
        return chr(int(point, 16)).encode(errors="replace")
    return other or bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])


def readings(data):
    """The data as it is, and with each kind of quoting undone."""
    yield data
    yield data.replace(b"'\\''", b"'")
    yield data.replace(b"''", b"'")
    yield urllib.parse.unquote_to_bytes(data)
    yield html.unescape(data.decode(errors="replace")).encode()
    for _ in range(2):
        data = re.sub(
            rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|(.))", unescaped, data
        )
        yield data


def find_leak(secret, data):
    """The surroundings of a piece of the secret that can be read in the data, or None."""
    pieces = sorted(windows(secret))
    for reading in dict.fromkeys(readings(data)):
        for piece in pieces:
            if (at := reading.find(piece)) >= 0:
                return reading[max(at - 50, 0) : at + 50]
    return None
