#!/bin/sh
# cluster-part stop|start apiserver|kubelet: kills that part of the cluster, or starts it again and
# waits until it answers. Asking for the state that it is already in does nothing.
set -eu

case "$*" in
'stop apiserver' | 'start apiserver' | 'stop kubelet' | 'start kubelet') ;;
*)
    echo "usage: cluster-part stop|start apiserver|kubelet" >&2
    exit 2
    ;;
esac
echo "$1 $2 $$" >"$CLUSTER/requests"
deadline=$(($(date +%s) + 150))
until rm "$CLUSTER/done.$$" 2>/dev/null; do
    [ "$(date +%s)" -lt "$deadline" ] || { echo "The cluster did not $*." >&2 && exit 1; }
    sleep 0.1
done
