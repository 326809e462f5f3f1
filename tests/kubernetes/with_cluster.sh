#!/bin/bash
# with_cluster.sh FOLDER COMMAND...: starts a cluster from the programs that fetch.sh put in FOLDER,
# runs the command in its network, and removes it. That network has no route out. The command gets
# KUBECONFIG, and CLUSTER, the folder with the certificates, the logs and bin/.
set -eu
here=$(dirname "$(realpath "$0")")
tools=$(realpath "$1")
shift

if [ "$(id -u)" != 0 ]; then
    echo "A private Kubernetes cluster takes root." >&2
    exit 1
fi

CLUSTER=$(mktemp -d /tmp/custody-cluster.XXXXXX)
cgroups=() node=''

# The node's cgroup namespace makes these its roots, so the pods' cgroups stay inside them.
make_cgroups() {
    local name=${CLUSTER##*/} controllers path own
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
        mkdir "/sys/fs/cgroup/$name"
        cgroups=("/sys/fs/cgroup/$name")
        return
    fi
    while IFS=: read -r _ controllers path; do
        own=/sys/fs/cgroup/${controllers#name=}$path
        [[ -n $controllers && -d $own ]] || continue
        mkdir "$own/$name"
        cgroups+=("$own/$name")
        [ "$controllers" != cpuset ] || cp "$own"/cpuset.{cpus,mems} "$own/$name"
        # On a busy machine the whole cluster would otherwise get as much CPU time as one process.
        [ ! -e "$own/cpu.shares" ] || echo 12288 >"$own/$name/cpu.shares"
    done </proc/self/cgroup
}

# Every process and mount of the cluster goes with the first process of its PID namespace.
start_node() {
    for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    exec setsid setpriv --pdeathsig KILL env -i \
        unshare --pid --fork --kill-child --mount-proc --net --uts --ipc --cgroup \
        "$BASH" "$here/node.sh" "$tools" "$CLUSTER"
}

remove_cluster() {
    local deadline=$((SECONDS + 60))
    [ -z "$node" ] || { kill -KILL "$node" && wait "$node"; } 2>/dev/null || true
    for cgroup in "${cgroups[@]}"; do
        until find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; do
            [ "$SECONDS" -lt "$deadline" ] || { echo "Cannot remove $cgroup" >&2 && exit 1; }
            sleep 0.1
        done
    done
    rm -rf --one-file-system "$CLUSTER"
}

trap remove_cluster EXIT
trap 'exit 130' HUP INT TERM

mkdir "$CLUSTER/bin"
ln -s "$tools/bin/kubectl" "$tools/usr/bin/ctr" "$CLUSTER/bin"
install "$here/cluster-part.sh" "$CLUSTER/bin/cluster-part"
make_cgroups
start_node </dev/null >"$CLUSTER/node.log" 2>&1 &
node=$!

# Each wait in node.sh has a deadline.
until [ -e "$CLUSTER/ready" ]; do
    if ! kill -0 "$node" 2>/dev/null; then
        echo "The cluster did not start:" >&2
        tail -n 8 "$CLUSTER"/*.log | cut -c-400 >&2
        exit 1
    fi
    sleep 0.2
done
echo "$("$tools/bin/kubelet" --version), ready in $SECONDS s"

export CLUSTER KUBECONFIG=$CLUSTER/admin.conf KUBECACHEDIR=$CLUSTER/cache PATH=$CLUSTER/bin:$PATH
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY KUBERNETES_SERVICE_{HOST,PORT}
nsenter --net="/proc/$node/ns/net" "$@"
