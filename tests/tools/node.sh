#!/bin/sh
# node.sh types|oldest FOLDER: installs into FOLDER, and nowhere else,
#
#   types    TypeScript and Node's declarations. Those come inside the distribution's nodejs, which
#            is only unpacked, since installing it could replace the machine's own.
#   oldest   the oldest Node that the module supports, where micromamba can supply it.
set -eu
part=$1 folder=$2

# Other builds of nodejs, which apt may prefer, lack the declarations. Debian's say +dfsg.
unpack_types() {
    version=$(apt-cache madison nodejs | awk '$3 ~ /dfsg/ { print $3; exit }')
    cd "$folder"
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download node-typescript \
        "nodejs=${version:?apt knows no nodejs of the distribution; run apt-get update}"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" unpacked
    done
    mv unpacked/usr/share/nodejs node_modules
    rm -r unpacked ./*.deb
}

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -e "$folder/installed" ] || exit 0
rm -rf "$folder"

if [ "$part" = types ]; then
    mkdir "$folder"
    (unpack_types)
elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
        nodejs=18 >/dev/null
else
    exit 0
fi
touch "$folder/installed"
