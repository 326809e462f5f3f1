#!/bin/sh
# sysroot.sh FOLDER VERSION: makes FOLDER/root, a sysroot with that glibc from conda-forge, and with
# this machine's headers for the kernel and for the libraries that custody opens at run time.
set -eu
folder=$1 version=$2
machine=$(uname -m)
root=$machine-conda-linux-gnu/sysroot

# The path at which the compiler finds a header.
locate() {
    echo "#include <$1>" | ${CC:-cc} -M -x c - | tr ' ' '\n' | grep -m 1 "/$1\$"
}

mkdir -p "$folder"
exec 9>"$folder.lock"
flock 9

if [ ! -e "$folder/root" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "Fetching glibc $version needs micromamba. Install it, or use \`make dist GLIBC=\`" \
            "to build for this machine's glibc." >&2
        exit 1
    fi
    echo "Installing glibc $version"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge \
        "sysroot_linux-$(echo "$machine" | sed 's/^x86_//')=$version"
    ln -s "$root" "$folder/root"
fi

include=$folder/root/usr/local/include
mkdir -p "$include/sys"
for header in jsmn.h yaml.h sys/capability.h; do
    path=$(locate $header)
    ln -sfn "$path" "$include/$header"
done
for header in curl/curl.h linux/types.h asm/types.h asm-generic/types.h; do
    path=$(locate $header)
    ln -sfn "${path%/*}" "$include/${header%/*}"
done
