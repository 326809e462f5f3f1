# Executes a command whose name looks like an option. Shells disagree on `exec --`, so the name is
# turned into a path.
# Sent as one line.
# shellcheck shell=sh

case $1 in
    -*/*) c=./$1;;
    *) c=$(command -v -- "$1") || { printf 'custody: %s: not found\n' "$1" >&2; exit 127; };;
esac
shift
set -- "$c" "$@"
exec "$@"
