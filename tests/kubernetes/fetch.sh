#!/bin/sh
# fetch.sh FOLDER VERSION: puts conda-forge's Kubernetes there, and unpacks Debian's etcd, containerd,
# runc and network plugins beside it. Nothing is installed on the machine.
set -eu
folder=$(realpath -m "$1") version=$2

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ "$(cat "$folder/installed" 2>/dev/null)" != "$version" ] || exit 0

if ! command -v micromamba >/dev/null; then
    echo "Kubernetes comes from conda-forge, and there is no micromamba here to get it." >&2
    exit 1
fi
echo "Unpacking Kubernetes $version, etcd and containerd"
rm -rf "$folder"
micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge \
    "kubernetes-server=$version" "kubernetes-client=$version" >/dev/null

mkdir "$folder/packages"
cd "$folder/packages"
if ! apt-get -qq -o APT::Sandbox::User="$(id -un)" download \
    etcd-server containerd runc containernetworking-plugins; then
    echo "apt could not download the packages. This takes Debian, and apt-get update." >&2
    exit 1
fi
find . -name '*.deb' -exec dpkg-deb --extract {} .. \;
cd ..
rm -r packages
echo "$version" >installed
