# Arguments: TOOL PATH [NAME]
# Stands in for the tools in ../tools/files.h, with tar, cat and base64. The status is an errno.
# shellcheck shell=sh

case $2 in /*) path=$2 ;; *) path=./$2 ;; esac

# Fails if what exists of the path is in the way. $found is that part.
check_way() {
    found=$path
    until [ -e "$found" ]; do found=${found%/*} && found=${found:-/}; done
    [ "$found" != "$path" ] || return 0
    [ -d "$found" ] || exit 20
    [ -x "$found" ] || exit 13
}

check_readable() {
    check_way
    [ "$found" = "$path" ] || exit 2
    [ -r "$path" ] || exit 13
}

# Makes a private folder beside the path, and removes it at the end.
make_stage() {
    mkdir -p "${path%/*}/" || exit 13
    stage=${path%/*}/.custody-$$
    mkdir -m 700 "$stage" || exit 13
    trap 'chmod -R u+rwx "$stage"; rm -rf "$stage"' EXIT
    trap 'exit 4' HUP INT TERM
}

# Moves what is at $1 to $2, merging folders.
merge() {
    if [ -L "$1" ] || [ ! -d "$1" ]; then
        [ ! -L "$2" ] || rm -f "$2"
        [ ! -d "$2" ] || exit 21
        mv -f "$1" "$2" || exit 13
    elif [ -L "$2" ] || [ -e "$2" ]; then
        if [ -L "$2" ] || [ ! -d "$2" ]; then exit 20; fi
        chmod u+w "$1"
        for item in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if [ -L "$item" ] || [ -e "$item" ]; then merge "$item" "$2/${item##*/}"; fi
        done
    elif [ -w "$1" ]; then
        mv "$1" "$2" || exit 13
    else
        { chmod u+w "$1" && mv "$1" "$2" && chmod u-w "$2"; } || exit 13
    fi
}

# Runs a command, and prints its output as ../tools/text_output.h describes.
send() {
    { said=$({ { "$@" 2>&4 || echo "$1 failed." >&4; } | base64 >&3 || echo 'base64 failed.'; } 4>&1); } 3>&1
    case $said in *' failed.'*) printf '%s\n' "$said" >&2 && exit 5 ;; esac
    echo end.
}

need() {
    command -v "$1" >/dev/null && return
    echo "there is no $1, which a copy needs where custody-static cannot run" >&2
    exit 95
}

case $1 in pack | unpack) need tar ;; esac
case $1 in pack | read) need base64 ;; esac

case $1 in
read)
    check_readable
    [ ! -d "$path" ] || exit 21
    send cat "$path"
    ;;
write)
    check_way
    [ ! -d "$path" ] || exit 21
    [ -w "$found" ] || exit 13
    if [ -f "$path" ] && [ -w "${path%/*}/" ]; then
        make_stage
        { cat >"$stage/top" && cat "$stage/top" >"$path"; } || exit 5
    else
        { mkdir -p "${path%/*}/" && cat >"$path"; } || exit 5
    fi
    ;;
pack)
    check_readable
    if [ -d "$path" ]; then
        cd "$path" || exit 13
        send tar -cf - .
    else
        [ -f "$path" ] || exit 95
        cd "${path%/*}/" || exit 13
        send tar -chf - "./${path##*/}"
    fi
    ;;
unpack)
    check_way
    if [ -d "$path" ]; then
        path=$path/$3
    else
        given=$path
        while [ "${path%/}" != "$path" ]; do path=${path%/}; done
    fi
    make_stage
    (cd "$stage" && tar -xpof -) || exit 5
    [ -e "$stage/top" ] || exit 61
    if [ ! -d "$stage/top" ] && [ "${given:-$path}" != "$path" ]; then
        mkdir "$path" || exit 20
        path=$path/$3
    fi
    merge "$stage/top" "$path"
    ;;
esac
