#!/bin/bash
# check_manual.sh PREFIX: the installed pages are clean, and they and the completions have all that
# the installed program and library have.
set -euo pipefail

prefix=$1 share=$1/share
custody=$prefix/bin/custody
scripts=("$share"/{bash-completion/completions/custody,zsh/site-functions/_custody}
    "$share/fish/vendor_completions.d/custody.fish")

fail() {
    echo "$0: $*" >&2
    exit 1
}

squeezed() {
    tr -s ' \n' ' '
}

rendered() {
    mandoc -T lint "$1" >&2 || fail "$1 is not clean"
    mandoc -T ascii -O width=1000 "$1" | sed 's/.\x08//g' | squeezed
}

check_command() {
    local help line name script
    help=$("$custody" "$1" --help)
    while read -r line; do
        [[ $page == *"$(squeezed <<<"${line#Usage: }")"* ]] || fail "custody.1 lacks: $line"
    done < <(grep -E '^(Usage: |  )' <<<"$help")
    for name in "$1" $(grep -oP '^  --\K[a-z0-9-]+' <<<"$help"); do
        for script in "${scripts[@]}"; do
            grep -qE -- "(--|-l |-a |  )$name([]=[) ]|$)" "$script" || fail "$script lacks $name"
        done
    done
}

page=$(rendered "$share/man/man1/custody.1")
commands=$("$custody" --help | grep -oP '^  \K[a-z-]+')
for command in $commands; do
    check_command "$command"
done

page=$(rendered "$share/man/man3/custody.3")
functions=$(nm -D --defined-only "$prefix/lib/libcustody.so" | grep -oP ' T \Kcustody_\w+')
for function in $functions; do
    grep -qP "[ *]$function\((void|const |custody_)[^()]*\); " <<<"$page" ||
        fail "custody.3 lacks $function"
done
mentioned=$(grep -oP '\bcustody_\w+(?=\()' <<<"$page" | sort -u)
for function in $mentioned; do
    grep -qx "$function" <<<"$functions" || fail "custody.3 has $function, and the library has not"
done
