# Exits, saying why, if a process is left or the release is not verified. A scan has set $left.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2086,SC2154

find_anchor
[ -z "$left$found" ] || { echo "still running:" $left $found; exit $there; }
released || { echo "custody there has not verified run ${its_run:-$run}"; exit $there; }
