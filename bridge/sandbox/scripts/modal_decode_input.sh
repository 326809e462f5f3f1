# Replaces stdin, which is base64, with its bytes. They go by way of a file: a decoder in a pipeline
# would be waited for, even if nothing read from it.
# Sent as one line.
# shellcheck shell=sh disable=SC2015

set -- "$(mktemp)" "$@"
base64 -d >"$1" && exec <"$1" && rm "$1" || {
    echo 'custody: input that is not text needs mktemp, base64 and room in /tmp'
    exit 125
}
shift
