# Runs a command over a session that carries only lines of text; ../daytona/wire.h has the format.
# $1 is the token that ends a stream. Each line of the log is one short write, so the lines of
# several writers do not mix.
# Sent as one line.
# shellcheck shell=sh disable=SC2015,SC2059

exec 3>&1
for _l in base64 dd; do
    command -v $_l >/dev/null || { echo "the image has no $_l"; exit 125; }
done

encode() {
    while _c=$(dd bs=49152 count=1 2>/dev/null | base64) && [ -n "$_c" ]; do
        for _l in $_c; do echo "@$1$_l"; done
    done >&3
}

# Decodes numbered lines of input, and acknowledges each. A repeated line is skipped.
feed() {
    _n=1
    while read -r _i _l; do
        [ "$_i" = $_n ] || continue
        [ -n "$_l" ] && echo "$_l" | base64 -d || break
        echo @a >&3
        _n=$((_n + 1))
    done
}

echo @a
read -r _i _l || exit 125
_c=$(echo "$_l" | base64 -d)
feed | {
    {
        (eval "$_c") 2>&4 3>&- 4>&-
        echo @x$? >&3
        printf "\036$1"
        printf "\036$1" >&4
    } | encode o
} 4>&1 | encode e
