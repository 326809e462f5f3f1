#!/bin/sh
# apptainer.sh FOLDER VERSION: installs that version of Apptainer from conda-forge, and nowhere else.
# Without micromamba it installs nothing, and the tests use the system's or skip.
set -eu
folder=$1 version=$2

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ "$(cat "$folder/installed" 2>/dev/null)" != "$version" ] || exit 0

if ! command -v micromamba >/dev/null; then
    command -v apptainer >/dev/null ||
        echo "There is no Apptainer here, and no micromamba to get it; its tests will skip." >&2
    exit 0
fi
echo "Installing Apptainer $version"
rm -rf "$folder"
micromamba create --yes --prefix "$(realpath -m "$folder")" --override-channels \
    --channel conda-forge "apptainer=$version" >/dev/null
echo "$version" >"$folder/installed"
