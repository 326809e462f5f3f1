#!/bin/bash
# Holds a server up as a helper, kills it rudely, and shows that custody removed what it left.
# `make demo` runs this with the built custody on PATH. Docker is used only if an engine answers.
set -euo pipefail

examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
image=
custody_pid=
export CUSTODY_STATE_DIR=$scratch/state
cd "$scratch"

tidy_up() {
    if [[ $custody_pid ]]; then
        kill "$custody_pid" 2>/dev/null || true
        wait "$custody_pid" || true
    fi
    [[ -z $image ]] || docker rmi "$image" >/dev/null
    rm -rf "$scratch"
}
trap tidy_up EXIT

step() {
    printf '\n== %s\n' "$*"
}

show() {
    printf '$ %s\n' "$*"
    "$@"
}

field() {
    jq -r ".$1" <<<"$handshake"
}

# An image of one static program needs no registry.
import_image() {
    local busybox
    busybox=$(command -v busybox) && timeout 10 docker info &>/dev/null &&
        ! ldd "$busybox" &>/dev/null &&
        tar -chC "${busybox%/*}" busybox | docker import - "custody-demo:$$" >/dev/null
}

options=(--receipt receipt.json --require url)
helper=(python3 "$examples/web_helper.py")
if import_image; then
    image=custody-demo:$$
    options+=(--docker-name '{container}')
    helper+=("$image")
else
    echo "Without a Docker engine that answers and a static busybox, the container is left out."
fi

step "Start a web server as a helper, and read its handshake"
echo "\$ custody helper ${options[*]} -- ${helper[*]}"
mkfifo stdout
custody helper "${options[@]}" -- "${helper[@]}" </dev/null >stdout 2>stderr &
custody_pid=$!
read -r handshake <stdout || {
    cat stderr >&2
    exit 1
}
echo "$handshake"

step "It answers, and has started things of its own"
show curl -fsS --noproxy 127.0.0.1 --oauth2-bearer "$(field token)" "$(field url)"
show ps -o pid,sid,comm -p "$(field pid),$(field worker)"
[[ -z $image ]] || show docker ps --filter "name=$(field container)" --format '{{.Names}}:{{.State}}'
show custody ps

step "Kill it, so that it cleans up nothing"
show kill -KILL "$(field pid)"
status=0
wait "$custody_pid" || status=$?
custody_pid=
cat stderr
echo "custody exited with status $status; 1 means that the helper ended before it was asked to."

step "Look for what it left, without custody's help"
ps -p "$(field worker)" >/dev/null && exit 1
echo "Process $(field worker) is gone."
if [[ $image ]]; then
    left=$(docker ps --all --quiet --filter "name=$(field container)")
    [[ -z $left ]]
    echo "Container $(field container) is gone."
fi

step "The receipt, with the token masked"
jq . receipt.json
[[ $status == 1 && $(jq .release.verified receipt.json) == true ]]
