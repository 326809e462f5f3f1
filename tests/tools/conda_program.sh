#!/bin/sh
# conda_program.sh FOLDER NAME VERSION: installs that program from conda-forge, and nowhere else.
# Without micromamba it installs nothing, and the system's is used if there is one.
set -eu
folder=$1 name=$2 version=$3

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ "$(cat "$folder/installed" 2>/dev/null)" != "$version" ] || exit 0

if ! command -v micromamba >/dev/null; then
    command -v "$name" >/dev/null ||
        echo "There is no $name here, and no micromamba to get it." >&2
    exit 0
fi
echo "Installing $name $version"
rm -rf "$folder"
micromamba create --yes --prefix "$(realpath -m "$folder")" --override-channels \
    --channel conda-forge "$name=$version" >/dev/null
echo "$version" >"$folder/installed"
