#!/bin/sh
# agentenv.sh FOLDER VERSION: installs that version of agentenv-framework in a virtual environment.
# Where no Python is new enough it installs nothing, and the tests that need it skip.
set -eu
folder=$1 version=$2

is_new_enough() {
    "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11, 4))' 2>/dev/null
}

find_python() {
    for python in python3 python3.11 python3.12 python3.13 "$folder-python/bin/python3"; do
        is_new_enough "$python" && return
    done
    command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$folder-python" --channel conda-forge python=3.11
}

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ "$(cat "$folder/installed" 2>/dev/null)" != "$version" ] || exit 0

if ! find_python; then
    echo "agentenv needs Python 3.11.4 or newer, and there is none; its tests will skip." >&2
    exit 0
fi
echo "Installing agentenv-framework $version"
"$python" -m venv --clear "$folder"
"$folder/bin/pip" install --quiet --disable-pip-version-check "agentenv-framework==$version"
echo "$version" >"$folder/installed"
