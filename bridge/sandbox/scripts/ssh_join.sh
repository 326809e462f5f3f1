# Makes this run one of a shared sandbox's users, unless that sandbox has ended.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2015,SC2086,SC2154

[ -z "$restarted" ] && [ -d "$folder" ] && [ ! -e "$folder/ending" ] &&
    { [ -z "$its_run" ] || find_anchor; } || { echo 'it has ended'; exit $broken; }
exec 2>&1
mkdir "$ours" && mkfifo "$ours/events"
