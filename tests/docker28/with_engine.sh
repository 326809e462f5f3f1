#!/bin/sh
# with_engine.sh FOLDER COMMAND...: runs the command where /run/docker.sock is the engine that
# fetch.sh unpacked in FOLDER. Both have network and mount namespaces of their own, with an empty
# /run, so neither can reach the machine's engine. It has Docker 29's defaults: the containerd image
# store, and no API older than 1.44.
set -eu

if [ "$1" != --inside ]; then
    if [ "$(id -u)" != 0 ]; then
        echo "A private Docker engine takes root." >&2
        exit 1
    fi
    exec unshare --net --mount --propagation private sh "$0" --inside "$@"
fi
folder=$(realpath "$2")
shift 2

mount -t tmpfs -o mode=755 private /run
busybox ip link set lo up
for name in $(env | sed -n 's/^\(DOCKER_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
export DOCKER_HOST=unix:///run/docker.sock
export PATH="$folder/usr/sbin:$folder/usr/bin:$PATH"

# In memory, it goes with the namespace however this ends.
mkdir /run/engine
echo '{"features": {"containerd-snapshotter": true}}' >/run/engine/daemon.json
DOCKER_MIN_API_VERSION=1.44 setsid setpriv --pdeathsig TERM \
    dockerd --config-file /run/engine/daemon.json \
    --data-root /run/engine/data --iptables=false --ip6tables=false >/run/engine/log 2>&1 &
engine=$!

stop_engine() {
    docker ps -aq 2>/dev/null | xargs -r docker rm -f >/dev/null || true
    kill "$engine" 2>/dev/null || true
    wait "$engine" || true
}
trap stop_engine EXIT
trap 'exit 130' HUP INT TERM

deadline=$(($(date +%s) + 120))
until docker version >/dev/null 2>&1; do
    if ! kill -0 "$engine" 2>/dev/null || [ "$(date +%s)" -gt "$deadline" ]; then
        echo "The engine did not start:" >&2
        tail /run/engine/log >&2
        exit 1
    fi
    sleep 0.2
done

said=$(docker info --format 'Docker {{.ServerVersion}}, {{.Driver}}, {{.DriverStatus}}')
echo "$said"
case $said in
*io.containerd.snapshotter*) "$@" ;;
*)
    echo "The engine does not use the containerd image store." >&2
    exit 1
    ;;
esac
