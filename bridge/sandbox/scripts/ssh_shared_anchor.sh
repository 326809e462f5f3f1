# Waits while heartbeats come on stdin, and then ends this run's commands in a shared sandbox.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2086,SC2154,SC3045

ulimit -S -m $helpers_mark
exec 3<&0 2>/dev/null
listen "$ours/events"
echo held $its_run
exec >/dev/null
count <"$ours/events"
kill $ticker
# A command looks for `ended` only once it is listed as busy, so neither can miss the other.
true >"$ours/ended"
for busy in "$ours"/busy-*; do [ ! -e "$busy" ] || send_to 9 ${busy##*-} 1; done
rm -f "$ours/events" "$ours"/busy-*
