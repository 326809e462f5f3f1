#!/bin/sh
# Installs the packages that the build, the tests, the linters, the demo and the benchmarks need.
set -eu

packages='
    gcc libc6-dev make libcap-dev libcurl4-openssl-dev libjsmn-dev libyaml-dev
    libcriterion-dev busybox-static curl jq openssl procps python3 python3-jsonschema python3-yaml
    strace tini hyperfine bsdutils less parallel util-linux vim-tiny
    openssh-client openssh-server podman nginx postgresql redis-server
    bash-completion cmark-gfm dpkg-dev fish git mandoc pkgconf zsh
    bubblewrap clang clang-format clang-tidy python3-venv shellcheck
'
# To run the masker's NEON code elsewhere.
[ "$(uname -m)" = aarch64 ] || packages="$packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
# libFuzzer. Before Debian 12 and Ubuntu 23.04 it comes with clang, and has no package of its own.
grep -qsE '^VERSION_CODENAME=(buster|bullseye|focal|jammy)$' /etc/os-release ||
    packages="$packages libclang-rt-dev"
# A machine's own node, wherever it came from, stays.
command -v node >/dev/null || packages="$packages nodejs"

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

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. Run this as root: $0" >&2
        exit 1
    fi
}

# needrestart, where it is installed, might restart the Docker engine. In run level 1, a package
# starts no init script.
apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 RUNLEVEL=1 \
        apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

mask_units() {
    command -v systemctl >/dev/null || return 0
    echo "These system units will stay off until you \`systemctl unmask\` them: $*"
    as_root systemctl mask "$@"
}

# Tests start servers of their own. The system-wide ones that come with a package must not start.
keep_service_off() {
    case $1 in
    openssh-server)
        echo "The system's sshd will stay off while /etc/ssh/sshd_not_to_be_run exists"
        as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
        ;;
    podman)
        mask_units podman.socket podman.service podman-restart.service \
            podman-auto-update.service podman-auto-update.timer
        ;;
    nginx | redis-server)
        mask_units "$1.service"
        ;;
    postgresql)
        setting=/etc/postgresql-common/createcluster.d/no-main-cluster.conf
        echo "PostgreSQL will make no system cluster while $setting exists"
        as_root install -D -m 644 /dev/null "$setting"
        echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
        ;;
    esac
}

echo "Installing $*"
for package; do
    keep_service_off "$package"
done
apt_get update
apt_get install --yes --no-remove --no-install-recommends "$@"
