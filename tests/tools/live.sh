#!/bin/sh
# live.sh SUITE [--case NAME]...: runs the conformance suite, with the custody on PATH, against each
# paid service whose credentials are in the environment. That costs money, so a login that is only
# in a file does not count. Exits 1 if one that ran failed.
set -u
[ $# -gt 0 ] || { echo 'usage: live.sh SUITE [--case NAME]...' >&2 && exit 2; }
suite=$1 && shift
passed='' failed=''

# try TITLE VARIABLES ARGUMENT...: any one of the variables will do. A set of credentials that is
# incomplete is then a failure, in which custody names what is missing.
try() {
    title=$1 variables=$2 && shift 2
    for variable in $variables; do
        [ -n "$(printenv "$variable")" ] || continue
        echo "== $title"
        if sh "$suite" "$@"; then passed="$passed $title"; else failed="$failed $title"; fi
        return
    done
    echo "skip $title: it needs $(echo "$variables" | sed 's/ / or /g')"
}

# The suite cleans up after an interrupt; no other service is then begun.
trap 'exit 1' HUP INT TERM

try daytona 'DAYTONA_API_KEY DAYTONA_JWT_TOKEN' "$@" daytona
try vercel 'VERCEL_OIDC_TOKEN VERCEL_TOKEN' "$@" --lacks binary vercel
try modal-direct MODAL_TOKEN_SECRET "$@" modal --mode direct
try modal-managed TOOL_GATEWAY_USER_TOKEN "$@" \
    --lacks binary --lacks stderr --lacks live --lacks deletion modal --mode managed

[ -n "$passed$failed" ] || echo 'No credentials are set, so nothing was tested.'
[ -z "$passed" ] || echo "passed:$passed"
[ -z "$failed" ] || { echo "FAILED:$failed" && exit 1; }
