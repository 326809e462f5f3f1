#!/bin/sh
# boot.sh MACHINE PROGRAMS [PATTERN]: runs checks.sh in a virtual machine that has only cgroup v2, and
# no disk or network. MACHINE is what tests/tools/machine.sh unpacked; PROGRAMS has custody and the
# fixtures.
set -eu
machine=$(realpath "$1") programs=$2 pattern=${3:-}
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
install "$here/checks.sh" "$root/checks.sh"
printf %s "$pattern" >"$root/pattern"
(cd "$root" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$scratch/initrd"

libraries=$machine/usr/lib/$(uname -m)-linux-gnu
PATH=$PATH:$machine/usr/bin QEMU_MODULE_DIR=$libraries/qemu \
    LD_LIBRARY_PATH=$libraries:$machine/lib/$(uname -m)-linux-gnu \
    timeout --foreground 600 qemu-system-x86_64 -accel tcg -smp 2 -m 512 \
    -L "$machine/usr/share/qemu" -L "$machine/usr/share/seabios" \
    -nodefaults -nic none -display none -serial stdio -no-reboot \
    -kernel "$machine/vmlinuz" -initrd "$scratch/initrd" \
    -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests no_timer_check' \
    </dev/null |
    tee "$scratch/said"
grep -q '^[1-9][0-9]* passed, 0 failed' "$scratch/said"
