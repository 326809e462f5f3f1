# A container's first process. It lasts until it reads the end of its stdin. USR1 stops every other
# process, and USR2 continues them.
# Sent as one line.
# shellcheck shell=sh disable=SC2034

trap '' HUP INT QUIT TERM
trap 'woken=1; kill -STOP -1' USR1
trap 'woken=1; kill -CONT -1' USR2
# A trap cuts a read short too.
while woken=; read -r line || [ -n "$woken" ]; do :; done
