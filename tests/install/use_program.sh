#!/bin/bash
# use_program.sh PROGRAM: with PROGRAM, and with custody-static beside it, holds a helper that leaves
# a daemon, which must be gone afterwards.
set -euo pipefail
trap 'echo "$0: failed: $BASH_COMMAND" >&2' ERR

helper=$(dirname "$0")/leaky_helper.sh
[[ $(readelf --segments "$1") == *INTERP* && $(readelf --segments "$1-static") != *INTERP* ]]
for program in "$1" "$1-static"; do
    # shellcheck disable=SC2016
    "$program" helper --quiet --timeout 5m --require url --receipt receipt.json \
        --exec '[ "$CUSTODY_HANDSHAKE_URL" = ready ] && ! flock -n lock true' -- sh "$helper" lock
    flock -n lock true
    jq -e '.release | .verified and (.resources | map([.kind, .state]) == [["process", "removed"]])' \
        receipt.json >/dev/null
done
