#!/bin/sh
# Installs the packages that the build, the tests, the linters, the demo and the benchmarks need.
set -eu

packages='
    gcc libc6-dev make libcap-dev libcurl4-openssl-dev libjsmn-dev
    libcriterion-dev busybox-static curl jq openssl procps python3 python3-jsonschema strace tini
    bsdutils less util-linux vim-tiny
    clang clang-format clang-tidy python3-venv shellcheck
'

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    printf '%s\n%s\n' "This is not Debian or Ubuntu. Install your distribution's equivalents of:" \
        "$packages" >&2
    exit 0
fi

set --
for package in $packages; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

apt_get() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. Run this as root: $0" >&2
        exit 1
    fi
}

echo "Installing $*"
apt_get update
apt_get install --yes --no-install-recommends "$@"
