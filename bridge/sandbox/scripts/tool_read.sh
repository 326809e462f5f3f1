# Arguments: PATH
# Stands in for the tool `read`. The status is an errno.
# shellcheck shell=sh

[ ! -d "$1" ] || exit 21
[ -r "$1" ] || {
    path=$1
    until [ -e "$path" ]; do path=$(dirname -- "$path"); done
    [ "$path" != "$1" ] || exit 13
    [ -d "$path" ] || exit 20
    [ -x "$path" ] || exit 13
    exit 2
}
cat <"$1" || exit 5
