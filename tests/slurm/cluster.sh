#!/bin/bash
# cluster.sh start FOLDER FILTER FILE...: starts the Slurm that fetch.sh unpacked in FOLDER, and runs
# checks.sh there as an ordinary user, with the files on its PATH.
#
# The cluster has namespaces of its own, with no route out, and keeps its files in memory. Each node
# has its own host name, PID namespace and /tmp, and all share the user's home. n1 and n2 track a job
# by its cgroup if the machine has cgroup v1's freezer, and n3 always by its processes' parents.
set -euo pipefail
readonly cluster=/run/cluster freezer=/sys/fs/cgroup/freezer user=4242

fail() {
    echo "$1" >&2
    exit 1
}

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

remove_cgroup() {
    eventually find "$CGROUP" -depth -type d -exec rmdir {} + || fail "Cannot remove $CGROUP"
}

start() {
    [ "$(id -u)" = 0 ] || fail "A private Slurm cluster takes root."
    CGROUP=
    if [ -e $freezer/cgroup.procs ]; then
        CGROUP=$(mktemp -d "$freezer$(sed -n 's/^[0-9]*:freezer://p' /proc/self/cgroup)/slurm-XXXXXX")
        trap remove_cgroup EXIT
    fi
    trap 'exit 130' HUP INT TERM
    env -i PATH=$cluster/bin:/usr/sbin:/usr/bin:/sbin:/bin CGROUP="$CGROUP" setpriv --pdeathsig KILL \
        unshare --pid --fork --kill-child --mount-proc --net --uts --ipc bash "$0" head "$@"
}

# replace FILE: mounts stdin over the file.
replace() {
    cat >"$cluster/${1##*/}"
    mount --bind "$cluster/${1##*/}" "$1"
}

prepare_machine() {
    busybox hostname head
    busybox ip link set lo up
    # getaddrinfo's AI_ADDRCONFIG wants an address other than 127.0.0.1.
    busybox ip address add 127.0.0.2/32 dev lo
    mount -t overlay -o "lowerdir=$(realpath "$1")/usr:/usr" overlay /usr
    mount -t tmpfs -o mode=755 private /run
    mkdir -p /run/munge $cluster/{bin,controller,logs}
    install -d -o $user -g $user -m 700 $cluster/home
    printf '%s\n' root:x:0:0::/root:/bin/sh "trials:x:$user:$user::$cluster/home:/bin/sh" |
        replace /etc/passwd
    printf '%s\n' root:x:0: "trials:x:$user:" | replace /etc/group
    echo '127.0.0.1 localhost head n1 n2 n3' | replace /etc/hosts
}

# configure TRACKING
configure() {
    cat <<END
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
StateSaveLocation=$cluster/controller
SlurmdSpoolDir=$cluster/%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldPidFile=/run/slurmctld.pid
ProctrackType=proctrack/$1
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
DebugFlags=NO_CONF_HASH
AuthInfo=cred_expire=10
KillWait=2
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
NodeName=n[1-3] NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1 Port=[6821-6823] CPUs=32
PartitionName=all Nodes=ALL Default=YES
END
}

# start_node NAME TRACKING
start_node() {
    if [ "$2" = cgroup ]; then
        mkdir "$CGROUP/$1"
        echo $BASHPID >"$CGROUP/$1/cgroup.procs"
    fi
    configure "$2" >"$cluster/$1.conf"
    SLURM_CONF=$cluster/$1.conf exec unshare --pid --fork --mount-proc --uts --cgroup \
        bash $cluster/bin/cluster.sh node "$@"
}

run_node() {
    busybox hostname "$1"
    mount -t tmpfs private /tmp
    mount -t tmpfs -o mode=755 private /sys/fs/cgroup
    if [ "$2" = cgroup ]; then
        mkdir $freezer
        mount -t cgroup -o freezer cgroup $freezer
    fi
    slurmd -D -N "$1" &
    wait
}

nodes_are_idle() {
    [ "$(sinfo --noheader --format %D/%t)" = 3/idle ]
}

run_head() {
    local filter=$2 tracking=${CGROUP:+cgroup}
    prepare_machine "$1"
    install "$0" "${@:3}" $cluster/bin
    cd $cluster
    trap '[ $? = 0 ] || tail -n 15 $cluster/logs/* >&2' EXIT
    export SLURM_CONF=$cluster/slurm.conf
    configure linuxproc >"$SLURM_CONF"
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    (umask 077 && head -c 128 /dev/urandom >munge.key)
    munged --foreground --force --key-file $cluster/munge.key --pid-file /run/munge/pid \
        --seed-file /run/munge/seed &>logs/munged &
    eventually munge --no-input || fail "MUNGE did not start."
    slurmctld -D &>logs/slurmctld &
    start_node n1 "${tracking:-linuxproc}" &>logs/n1 &
    start_node n2 "${tracking:-linuxproc}" &>logs/n2 &
    start_node n3 linuxproc &>logs/n3 &
    eventually nodes_are_idle || fail "The nodes did not come up."
    sinfo --version
    cd home
    HOME=$PWD setpriv --reuid $user --regid $user --clear-groups checks.sh "$filter"
}

case $1 in
start) start "${@:2}" ;;
head) run_head "${@:2}" ;;
node) run_node "${@:2}" ;;
esac
