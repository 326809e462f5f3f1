#!/bin/busybox sh
# shellcheck shell=dash
# The virtual machine's first process.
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

sh /each.sh
reboot -f
