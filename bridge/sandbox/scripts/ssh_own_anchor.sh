# Keeps a run's own sandbox while heartbeats come on stdin, and then removes it.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2086,SC2154,SC3045

ulimit -S -m $((helpers_mark + 1))
exec 3<&0 2>/dev/null
(
    ulimit -S -m $helpers_mark
    listen "$folder/events"
    count <"$folder/events" | hold | announce
)
exec >/dev/null
remove
