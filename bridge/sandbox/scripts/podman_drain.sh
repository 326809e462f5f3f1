# Podman drops a command's output if input is still unread at its end. So this shell runs the
# arguments, says with $token that they have ended, and reads the rest. It survives signals for the
# command's group, and does not remark on the command's death.
# Sent as one line.
# shellcheck shell=sh disable=SC2034,SC2086,SC2154

trap : HUP INT QUIT TERM USR1 USR2
exec 3>&2 2>/dev/null
(exec 2>&3 3>&-; exec "$@")
status=$?
trap '' HUP INT QUIT TERM USR1 USR2
printf %s "$token" >&3
cat >/dev/null || while read -r line; do :; done
exit $status
