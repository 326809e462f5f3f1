#!/bin/sh
# fetch.sh FOLDER: unpacks Debian's Slurm and MUNGE there, with the libraries that this machine lacks.
set -eu
folder=$(realpath -m "$1")
wanted='slurmctld slurmd slurm-client munge'

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -e "$folder/installed" ] || exit 0

# shellcheck disable=SC2086 # a list of names
if ! plan=$(apt-get --simulate install --reinstall --no-install-recommends $wanted); then
    echo "apt cannot find $wanted. This takes Debian, and apt-get update." >&2
    exit 1
fi

echo "Unpacking Slurm"
rm -rf "$folder"
mkdir -p "$folder/packages"
cd "$folder/packages"
echo "$plan" | sed -n 's/^Inst \([^ ]*\).*/\1/p' |
    xargs apt-get -qq -o APT::Sandbox::User="$(id -un)" download
find . -name '*.deb' -exec dpkg-deb --extract {} .. \;
cd ..
rm -r packages
# An installation would make these links as alternatives.
for program in usr/sbin/*-wlm; do
    [ ! -e "$program" ] || ln -s "${program##*/}" "${program%-wlm}"
done
touch installed
