#!/bin/sh
# machine.sh FOLDER: unpacks Debian's kernel there, and QEMU unless the system has it. Neither is
# installed: a kernel would change how the machine boots, and QEMU can conflict with a backport of
# its own utilities.
set -eu
folder=$(realpath -m "$1")

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -e "$folder/installed" ] || exit 0

kernel=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null |
    sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p')
if [ -z "$kernel" ]; then
    echo "apt does not know linux-image-cloud-amd64. This takes Debian, and apt-get update." >&2
    exit 1
fi
emulator=
command -v qemu-system-x86_64 >/dev/null ||
    emulator=$(apt-get --simulate install --no-install-recommends qemu-system-x86 |
        sed -n 's/^Inst \([^ ]*\).*/\1/p')

echo "Unpacking $kernel${emulator:+ and QEMU}"
rm -rf "$folder"
mkdir -p "$folder/packages"
cd "$folder/packages"
# shellcheck disable=SC2086 # a list of names
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$kernel" $emulator
dpkg-deb --fsys-tarfile "$kernel"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >../vmlinuz
rm "$kernel"_*.deb
find . -name '*.deb' -exec dpkg-deb --extract {} .. \;
cd ..
rm -r packages
touch installed
