#!/bin/busybox sh
# shellcheck shell=dash
# The virtual machine's first process. It runs each check in a new folder and a new, empty cgroup.
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mkdir -p /proc /sys /dev /tmp /etc
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
chmod 755 /
stty -onlcr
echo "Linux $(uname -r), with $(cat /sys/fs/cgroup/cgroup.controllers)"

passed=0 failed=0
checks=$(sed -n 's/^check_\(.*\)() {$/\1/p' /checks.sh | grep -E "$(cat /pattern)")
for check in $checks; do
    mkdir -m 777 "/tmp/$check"
    cd "/tmp/$check" || break
    if timeout -s KILL 120 sh -eux /checks.sh "$check" >/tmp/log 2>&1 </dev/null; then
        passed=$((passed + 1))
        echo "ok    $check"
    else
        failed=$((failed + 1))
        echo "FAIL  $check"
        tail -n 25 /tmp/log
        cat r.json 2>/dev/null
    fi
done
echo "$passed passed, $failed failed"
reboot -f
