#!/bin/sh
# emulate.sh MACHINE KERNEL_OPTIONS QEMU_OPTION...: boots a virtual machine that has no network, and
# succeeds if each.sh there says that every check passed.
set -eu
machine=$(realpath "$1") options=$2
shift 2
said=$(mktemp)
trap 'rm -f "$said"' EXIT

libraries=$machine/usr/lib/$(uname -m)-linux-gnu
PATH=$PATH:$machine/usr/bin QEMU_MODULE_DIR=$libraries/qemu \
    LD_LIBRARY_PATH=$libraries:$machine/lib/$(uname -m)-linux-gnu \
    timeout --foreground 1200 qemu-system-x86_64 -accel tcg -smp 2 -m 512 \
    -L "$machine/usr/share/qemu" -L "$machine/usr/share/seabios" \
    -nodefaults -nic none -display none -serial stdio -no-reboot \
    -kernel "$machine/vmlinuz" "$@" \
    -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests no_timer_check $options" \
    </dev/null |
    tee "$said"
grep -q '^[1-9][0-9]* passed, 0 failed' "$said"
