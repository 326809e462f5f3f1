# Runs the arguments, and leaves $status, with stderr on descriptor 3. A docker_then_*.sh follows.
# This shell survives signals for the command's group, and does not remark on the command's death.
# Sent as one line.
# shellcheck shell=sh disable=SC2034

trap : HUP INT QUIT TERM USR1 USR2
exec 3>&2 2>/dev/null
(exec 2>&3 3>&-; exec "$@")
status=$?
trap '' HUP INT QUIT TERM USR1 USR2
