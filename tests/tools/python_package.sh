#!/bin/sh
# python_package.sh FOLDER REQUIREMENT: installs a pinned package from PyPI in a virtual environment.
# Where no Python is new enough it installs nothing, and the tests that need it skip.
set -eu
folder=$1 requirement=$2
tools=$(dirname "$folder")

is_new_enough() {
    "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11, 4))' 2>/dev/null
}

find_python() {
    for python in python3 python3.11 python3.12 python3.13 "$tools/python-3.11/bin/python3"; do
        is_new_enough "$python" && return
    done
    command -v micromamba >/dev/null &&
        flock "$tools/python.lock" \
            micromamba create --quiet --yes --prefix "$tools/python-3.11" \
            --channel conda-forge python=3.11
}

mkdir -p "$tools"
exec 9>"$folder.lock"
flock 9
[ "$(cat "$folder/installed" 2>/dev/null)" != "$requirement" ] || exit 0

if ! find_python; then
    echo "$requirement needs Python 3.11.4 or newer, and there is none; its tests will skip." >&2
    exit 0
fi
echo "Installing $requirement"
"$python" -m venv --clear "$folder"
"$folder/bin/pip" install --quiet --disable-pip-version-check "$requirement"
echo "$requirement" >"$folder/installed"
