#!/bin/sh
# Installs the Docker clients that tests drive into FOLDER, and nowhere else:
#
#   FOLDER/docker-config   a DOCKER_CONFIG whose cli-plugins are Compose v2 and buildx
#   FOLDER/python          a venv with the docker SDK and testcontainers
#
# A plugin that cannot be had is left out, and the tests that need it skip.
set -eu

compose_version=2.40.1
buildx_version=0.29.1
python_packages='docker==7.1.0 testcontainers==4.13.3'

mkdir -p "${1:?usage: clients.sh FOLDER}/docker-config/cli-plugins"
folder=$(cd "$1" && pwd)

from_conda_forge() {
    micromamba create --yes --prefix "$folder/conda" --override-channels --channel conda-forge \
        "docker-compose=$compose_version" "docker-buildx=$buildx_version" >/dev/null
}

# The CLI finds the system's plugins under any DOCKER_CONFIG, but not the user's.
link_plugin() {
    link=$folder/docker-config/cli-plugins/docker-$1
    rm -f "$link"
    for place in "$folder/conda/bin" "$folder/conda/libexec/docker/cli-plugins" \
        "${DOCKER_CONFIG:-${HOME:-}/.docker}/cli-plugins"; do
        if [ -x "$place/docker-$1" ]; then
            ln -s "$place/docker-$1" "$link"
            return
        fi
    done
    DOCKER_CONFIG=$folder/docker-config docker "$1" version >/dev/null 2>&1 ||
        echo "There is no \`docker $1\` here, so its tests will skip." \
            "Install it or micromamba, and remove $folder." >&2
}

echo "Installing Docker clients for the tests in $folder"
rm -rf "$folder/conda" "$folder/python"
if command -v micromamba >/dev/null; then
    from_conda_forge
fi
link_plugin compose
link_plugin buildx

"${PYTHON:-python3}" -m venv "$folder/python"
# shellcheck disable=SC2086 # one word a package
"$folder/python/bin/pip" install --quiet --disable-pip-version-check $python_packages
