# Defines `send_all SIGNAL` for a shared sandbox. Any number of runs may have used it, so only those
# with a tag on a live process get a scan.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2086,SC2154

send_all() {
    limits=$(grep -h '^Max resident set' /proc/[0-9]*/limits)
    seen=' ' failed=
    [ -n "$limits" ] || return 1
    for word in $limits; do
        case $word in *[!0-9]*) continue;; esac
        user=$((word / 1024 / marks * marks))
        case $seen in *" $user "*) continue;; esac
        seen="$seen$user "
        [ ! -e "$folder/user-$user" ] || send_to $1 $user $marks || failed=1
    done
    [ -z "$failed" ]
}
