#!/bin/bash
# use_program.sh PROGRAM: holds a helper that leaves a daemon, which must be gone afterwards.
set -euo pipefail
trap 'echo "$0: failed: $BASH_COMMAND" >&2' ERR

helper=$(dirname "$0")/leaky_helper.sh
# shellcheck disable=SC2016
"$1" helper --quiet --timeout 5m --require url --receipt receipt.json \
    --exec '[ "$CUSTODY_HANDSHAKE_URL" = ready ] && ! flock -n lock true' -- sh "$helper" lock
flock -n lock true
jq -e '.release | .verified and (.resources | map([.kind, .state]) == [["process", "removed"]])' \
    receipt.json >/dev/null

# This runs the dynamic program inside the static one, which must have survived being stripped.
DOCKER_HOST=unix://$PWD/no-engine.sock "$1" doctor --json >doctor.json || true
jq -e '.checks | length > 0' doctor.json >/dev/null
