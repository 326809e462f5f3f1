# Arguments: TAG DIRECTORY COMMAND...
# Takes the tag (see ../shell.h), enters the directory if there is one, and executes the command.
# Sent as one line.
# shellcheck shell=sh disable=SC3045

ulimit -S -m "$1" || exit 125
[ -z "$2" ] || cd "$2" 2>/dev/null || {
    printf 'custody: cannot enter the directory %s\n' "$2" >&2
    exit 125
}
shift 2
exec "$@"
