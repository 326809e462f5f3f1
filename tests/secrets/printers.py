"""The real tools that print a secret, each in its own way."""

import http.server
import os
import subprocess
import sys
import threading

PYTHON_WRITERS = """
import json, os, urllib.parse, xml.etree.ElementTree as xml, yaml
s = os.environ["S"]
node = xml.Element("item", value=s)
node.text = s
for text in (repr(s), ascii(s), repr(s.encode()), json.dumps([s]), urllib.parse.quote(s),
             xml.tostring(node).decode(), xml.tostring(node, "unicode"), yaml.safe_dump({"a": s}),
             yaml.safe_dump([s], default_style="'", allow_unicode=True),
             yaml.safe_dump([s], default_style='"', width=30)):
    print(text)
"""

SCRIPTS = {
    "echo": 'echo "got $S here"',
    "bash -x": 'set -x; : "$S" "a $S"',
    "export -p": "export -p | grep ' S='",
    "printf %q": 'printf "%q\\n" "$S"; LC_ALL=C; printf "%q\\n" "$S"',
    "jq": "jq -n '{a: env.S}, (env.S | @sh, @html, @uri, tojson)'; jq -an env.S",
    "python": '"$PYTHON" -c "$WRITERS"',
    "curl -v": 'curl -qsv --noproxy "*" -H "X-Value: $S" -u "me:$S" '
    '--data-urlencode "a=$S" -G "$URL"',
    "base64": 'for lead in "" a ab; do printf %s "$lead$S" | base64; done; '
    'echo "$S" | base64 -w 20',
}


class Quiet(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Printers:
    def __init__(self):
        server = http.server.HTTPServer(("127.0.0.1", 0), Quiet)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "PYTHON": sys.executable,
            "WRITERS": PYTHON_WRITERS,
            "URL": f"http://127.0.0.1:{server.server_port}/",
        }

    def outputs(self, rng, value):
        """What each tool prints of the value, and some pieces of it in the middle of a line."""
        printed = {
            name: subprocess.check_output(
                ["bash", "-ec", script],
                env={**self._environment, "S": value},
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                timeout=60,
            )
            for name, script in SCRIPTS.items()
        }
        starts = [rng.randrange(len(value) - 8) for _ in range(6)]
        cuts = [value[:-4], value[4:], *(value[at : at + rng.randint(8, 24)] for at in starts)]
        printed["cuts"] = "".join(f"using {cut}... now\n" for cut in cuts).encode()
        return printed
