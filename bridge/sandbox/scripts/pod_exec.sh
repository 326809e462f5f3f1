# Reads a token and a script from stdin, each as a line for `printf %b`, and runs the script. Then
# ends both outputs with the token, the status and its own pid. It stays until it is killed, since
# a runtime may drop the output that it still holds when an exec ends.
# shellcheck shell=sh

IFS= read -r _custody_token && IFS= read -r _custody_script || exit 125
trap : HUP INT QUIT TERM
exec 4>&2 2>/dev/null
(
    exec 2>&4 4>&-
    eval "$(printf %b "$_custody_script")"
)
set -- "$_custody_token" $? $$
printf '%b%3d%9d' "$@" >&4
printf '%b%3d%9d' "$@"
exec sleep 3600
