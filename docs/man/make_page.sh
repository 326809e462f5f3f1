#!/bin/sh
# make_page.sh 1 VERSION PROGRAM | 3 VERSION HEADER: prints that section's manual page.
set -eu

here=$(dirname "$0")
section=$1 version=$2 input=$3

every_help() {
    overview=$("$input" --help)
    for command in $(echo "$overview" | awk '/^  [a-z]/ { print $1 }'); do
        "$input" "$command" --help || return
    done
}

fill() {
    awk -v template="$here/custody.$section.in" -v version="$version" \
        -v date="$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)" \
        -f "$here/$1" -f "$here/roff.awk"
}

if [ "$section" = 1 ]; then
    help=$(every_help)
    printf '%s\n' "$help" | fill from_help.awk
else
    fill from_header.awk <"$input"
fi
