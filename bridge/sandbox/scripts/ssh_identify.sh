# Names the machine and its boot. Another account or PID namespace on the same machine cannot see
# the sandbox either, so those are part of the names.
# shellcheck shell=sh disable=SC2034

machine="$(cat /etc/machine-id) $(uname -n) $(id -u)"
kernel=$(cat /proc/sys/kernel/random/boot_id)
boot="$kernel $(readlink /proc/self/ns/pid) $(id -u)"
