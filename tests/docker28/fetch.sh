#!/bin/sh
# fetch.sh FOLDER: unpacks the Docker engine of Debian unstable there, with its containerd. apt gets
# a state of its own, so the machine's sources and packages stay as they are.
set -eu
folder=$(realpath -m "$1")

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -e "$folder/installed" ] || exit 0

# shellcheck disable=SC2016 # apt's own variable
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
if [ -z "$mirror" ]; then
    echo "apt knows no mirror of Debian. This takes Debian, and apt-get update." >&2
    exit 1
fi

echo "Unpacking docker.io and containerd from Debian unstable"
rm -rf "$folder"
mkdir -p "$folder/apt/lists/partial" "$folder/apt/none"
cd "$folder/apt"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts="$PWD/none" \
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$PWD" \
        -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "$@"
}
private_apt update --error-on=any
private_apt download docker.io containerd
find . -name '*.deb' -exec dpkg-deb --extract {} .. \;
cd ..
rm -r apt
usr/sbin/dockerd --version
touch installed
