# Finds and kills the processes of the anchor, the shell that keeps a sandbox while its connection
# lasts. They have one of the tags $anchor_marks and do not hide, so grep will do, which is far
# faster than kill.sh.
# shellcheck shell=sh disable=SC2013,SC2086,SC2154

find_anchor() {
    found=
    for path in $(grep -lE "^Max resident set +($anchor_marks) " /proc/[0-9]*/limits); do
        path=${path%/*}
        # A zombie has no working directory.
        [ ! -e $path/cwd ] || found="$found ${path#/proc/}"
    done
    [ -n "$found" ]
}

kill_anchor() {
    tries=0
    while find_anchor; do
        kill -KILL $found
        [ $((tries += 1)) -lt 200 ] || return 1
    done
}
