#!/bin/bash
# run_tests.sh PROGRAM JOBS [FILTER]: runs the tests side by side, and then, one at a time, those
# that stop a part of the cluster.
set -eu
program=$1 jobs=$2 filter=${3:-*}
shopt -s extglob

together='' alone='' status=0
while read -r name; do
    # shellcheck disable=SC2053 # it is a pattern
    [[ $name == $filter ]] || continue
    if [[ $name == kubernetes_outage* ]]; then alone+="|$name"; else together+="|$name"; fi
done < <("$program" --list |
    awk '/^[a-z]/ { suite = substr($1, 1, length($1) - 1); next } { print suite "/" $NF }')

if [ -z "$together$alone" ]; then
    echo "No test matches $filter. \`$program --list\` names them." >&2
    exit 2
fi
[ -z "$together" ] || "$program" --jobs "$jobs" --filter "@(${together#|})" || status=1
[ -z "$alone" ] || "$program" --jobs 1 --filter "@(${alone#|})" || status=1
exit "$status"
