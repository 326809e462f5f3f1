#!/bin/sh
# boot.sh TOOLS PATTERN PROGRAM...: runs checks.sh as a service, in a virtual machine that has systemd
# and no network. TOOLS has what tests/tools/machine.sh and root.sh unpacked.
set -eu
tools=$1 pattern=$2
shift 2
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root

cp -a "$tools/systemd/root" "$root"
install "$@" "$(command -v busybox)" "$root/usr/bin"
for name in $(busybox --list); do
    [ -e "$root/usr/bin/$name" ] || ln -sf busybox "$root/usr/bin/$name"
done
install "$here/checks.sh" "$here/../unified/each.sh" "$here/../unified/functions.sh" "$root"
cp -r "$here/../../bridge/python/custody" "$root/usr/lib/python3/dist-packages"
# Compiling the modules takes long under emulation.
PYTHONHOME=$root/usr PYTHONDONTWRITEBYTECODE='' "$root/usr/bin/python3" -P -c 'import custody'
printf %s "$pattern" >"$root/pattern"

(
    cd "$root"
    mkdir -p dev proc sys run tmp var/tmp etc/pam.d etc/systemd/system
    chmod 1777 tmp var/tmp
    echo 0123456789abcdef0123456789abcdef >etc/machine-id
    for account in root:0 messagebus:100 user:1000 worker:1001; do
        echo "${account%:*}:x:${account#*:}:${account#*:}::/tmp:/bin/sh" >>etc/passwd
        echo "${account%:*}:x:${account#*:}:" >>etc/group
    done
    printf '%s required pam_%s.so\n' auth permit account permit session systemd |
        tee etc/pam.d/other >etc/pam.d/systemd-user
    cat >etc/systemd/system/checks.service <<'END'
[Unit]
Wants=dbus.service systemd-logind.service systemd-user-sessions.service
After=dbus.service systemd-logind.service systemd-user-sessions.service
[Service]
ExecStart=/bin/sh -c 'stty -onlcr <&1; systemctl --version | head -n 1; sh /each.sh; busybox reboot -f'
StandardOutput=tty
TTYPath=/dev/ttyS0
END
)

PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -O ^has_journal -d "$root" "$scratch/disk" 400M >/dev/null
sh "$here/../unified/emulate.sh" "$tools/machine" \
    'root=/dev/nvme0n1 rw rootwait init=/lib/systemd/systemd systemd.unit=checks.service systemd.show_status=no' \
    -drive "file=$scratch/disk,format=raw,if=none,id=disk,cache=unsafe" -device nvme,drive=disk,serial=1
