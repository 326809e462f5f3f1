# Starts what holds a shared sandbox's commands. It has nothing of the session's open, so it
# outlives the connection.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2154,SC3045

(ulimit -S -m $((helpers_mark + 1)); hold) </dev/null >"$folder/events" 2>/dev/null 8>&- &
announce <"$folder/events"
