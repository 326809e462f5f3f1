# Podman drops a command's output if input is still unread at its end. So this shell says that the
# command has ended, with $token and $status, and reads the rest.
# Sent as one line.
# shellcheck shell=sh disable=SC2034,SC2086,SC2154

printf "$token%03d" $status >&3
cat >/dev/null || while read -r line; do :; done
exit $status
