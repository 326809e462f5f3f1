#!/bin/sh
# root.sh FOLDER: unpacks Debian's systemd, D-Bus and Python there, as the root of a virtual machine.
# No package's scripts run, so boot.sh writes the few files that they would have.
set -eu
folder=$(realpath -m "$1")

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ ! -e "$folder/installed" ] || exit 0

echo "Unpacking systemd"
rm -rf "$folder"
mkdir -p "$folder/packages/partial" "$folder/root"
apt-get -qq --yes --download-only --no-install-recommends -o Debug::NoLocking=1 \
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::status=/dev/null \
    -o Dir::Cache::archives="$folder/packages" -o Dir::Cache::pkgcache= \
    install systemd dbus dbus-user-session libpam-systemd python3 libyaml-0-2
cd "$folder/root"
for name in bin sbin lib lib64; do
    mkdir -p "usr/$name"
    ln -s "usr/$name" "$name"
done
for package in ../packages/*.deb; do
    case ${package##*/} in
    perl* | libperl* | dpkg_* | debconf_*) continue ;;
    esac
    dpkg-deb --fsys-tarfile "$package" |
        tar -x --keep-directory-symlink --exclude=./usr/share/doc --exclude=./usr/share/man \
            --exclude=./usr/share/locale --exclude=gconv
done
rm -r ../packages
touch ../installed
