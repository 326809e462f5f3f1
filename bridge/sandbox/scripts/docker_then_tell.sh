# Docker keeps the streams open for two more seconds if a daemon holds them. So where the sandbox
# goes with the command, this shell says on both that it has ended, with $token and $status.
# Sent as one line.
# shellcheck shell=sh disable=SC2086,SC2154

for fd in 1 3; do printf "$token%03d" $status >&$fd; done
exit $status
