#!/bin/sh
# deb.sh ROOT VERSION FOLDER: packages what is installed under ROOT, into FOLDER.
set -eu
umask 022

root=$(realpath "$1") version=$2 folder=$3
architecture=$(dpkg --print-architecture)
library=$(readlink -f "$root/usr/lib/libcustody.so")

# These are opened at run time. The t64 names are those of Ubuntu 24.04 and Debian 13 onwards.
opened='libcap2, libcurl4t64 | libcurl4 | libcurl3t64-gnutls | libcurl3-gnutls, libyaml-0-2'

# dpkg-shlibdeps works only beside a debian/control.
linked() (
    mkdir -p "$root.shlibs/debian"
    cd "$root.shlibs"
    : >debian/control
    found=$(dpkg-shlibdeps -O "$root/usr/bin/custody" "$library" 2>log) || { cat log >&2 && exit 1; }
    echo "${found#shlibs:Depends=}"
)

maintainer() {
    if name=$(git config user.name) && address=$(git config user.email); then
        echo "$name <$address>"
    else
        git log -1 --format='%an <%ae>' || echo unknown
    fi 2>/dev/null
}

strip --strip-unneeded "$root"/usr/bin/* "$library"
strip --strip-debug --enable-deterministic-archives "$root/usr/lib/libcustody.a"
gzip -9n "$root"/usr/share/man/man?/*
depends=$(linked)
size=$(du -sk --apparent-size "$root" | cut -f1)

mkdir -p "$root/DEBIAN" "$folder"
cat >"$root/DEBIAN/control" <<END
Package: custody
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-$(maintainer)}
Installed-Size: $size
Depends: $depends, $opened
Suggests: openssh-client
Section: utils
Priority: optional
Description: run a command so that nothing outlives it
 custody runs a command, or holds a helper such as a test server up, and
 afterwards removes the processes, containers, networks, volumes and temporary
 folders that it left. Then it looks again, and writes a receipt.
 .
 This package has the program, a static build of it to copy into images, and
 the C library with its header.
END
echo "libcustody ${library##*.so.} custody (>= $version)" >"$root/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

# dpkg-deb refuses the modes that a private or set-group-ID build folder passes on.
find "$root" -type d -exec chmod u=rwx,go=rx,g-s {} +
dpkg-deb --root-owner-group -Zxz --build "$root" "$folder/custody_${version}_$architecture.deb"
