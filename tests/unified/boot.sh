#!/bin/sh
# boot.sh MACHINE PROGRAMS [PATTERN]: runs checks.sh in a virtual machine that has only cgroup v2, and
# no disk or network. MACHINE is what tests/tools/machine.sh unpacked; PROGRAMS has custody and the
# fixtures.
set -eu
machine=$1 programs=$2 pattern=${3:-}
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root

carry() {
    install -D "$1" "$root/usr/bin/${1##*/}"
    for library in $(ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do
        [ -e "$root$library" ] || install -D "$library" "$root$library"
    done
}

for name in custody consume mark await; do
    carry "$programs/$name"
done
carry "$(command -v setpriv)"
carry "$(command -v unshare)"
install -D "$(command -v busybox)" "$root/bin/busybox"
install "$here/init.sh" "$root/init"
install "$here/checks.sh" "$here/each.sh" "$here/functions.sh" "$root"
printf %s "$pattern" >"$root/pattern"
(cd "$root" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$scratch/initrd"

sh "$here/emulate.sh" "$machine" '' -initrd "$scratch/initrd"
