#!/bin/sh
# shellcheck shell=dash disable=SC2016
# checks.sh NAME: one check of limits and usage under cgroup v2. Only for the virtual machine, where
# it plays systemd's part. The first command that fails ends it.
# shellcheck source=tests/unified/functions.sh
. /functions.sh
top=/sys/fs/cgroup
mebibyte=1048576
user=0
export CUSTODY_STATE_DIR="$PWD/state"

# new_cgroup NAME [USER]: makes the cgroup that `inside` starts commands in, delegated to that user.
new_cgroup() {
    slice=$top/${PWD##*/}
    home=$slice/$1 user=${2:-0}
    mkdir -p "$home"
    for above in "$top" "$slice"; do
        echo "${controllers:-+memory +pids +cpu +cpuset}" >"$above/cgroup.subtree_control"
    done
    chown "$user" "$home" "$home/cgroup.procs" "$home/cgroup.subtree_control" "$home/cgroup.threads"
}

become() {
    echo 0 >"$home/cgroup.procs"
    exec /usr/bin/setpriv --reuid "$user" --regid "$user" --clear-groups "$@"
}

inside() { (become "$@"); }

# run STATUS ARGUMENT...
run() {
    local wanted="$1"
    shift
    rm -f r.json
    exits "$wanted" inside custody run --receipt r.json "$@"
    says verified true
}

is_empty() { grep -q 'populated 0' "$home/cgroup.events"; }

as_it_began() {
    [ -z "$(find "$home" -mindepth 1 -type d)$(cat "$home/cgroup.subtree_control")" ]
    [ "$(cat "$home/cgroup.type")" = domain ]
    is_empty
}

# Under emulation a shell takes CPU time too, so these figures are floors.
escapees() {
    rm -f a b
    run 0 "$@" -- sh -c 'for i in a b; do (setsid consume 10 150 mark $i &); done; await a b'
    over cpu_ms 300
    says cpu cgroup_v2
}

measures_the_tree() {
    escapees "$@"
    over peak_memory_bytes $((20 * mebibyte))
    under peak_memory_bytes $((28 * mebibyte))
    says peak_memory cgroup_v2
}

limits_memory() {
    run 0 "$@" --memory 16M -- consume 10 0
    says limit null
    run 124 "$@" --memory 16M -- consume 10 0 consume 10 0
    says limit memory
}

limits_pids() {
    run 124 --pids 4 -- sh -c 'for i in 1 2 3 4 5 6; do sleep 600 & echo $i; done'
    [ "$(tail -n 1 out)" = 3 ]
    says limit pids
}

limits_cpus() {
    run 0 --cpus 0.1 -- consume 0 200
    over wall_ms 1500
    run 0 --cpuset 1 -- grep Cpus_allowed_list /proc/self/status
    grep -q ':.1$' out
    run 124 --cpu-time 300ms -- sh -c 'for i in $(seq 50); do consume 0 100; done'
    says limit cpu_time
    over cpu_ms 300
}

limits_everything() {
    limits_memory
    limits_pids
    limits_cpus
    measures_the_tree
}

# First, while no controller has been turned on.
check_root_in_the_root_cgroup() {
    home=$top
    escapees
    run 0 -- true
    says peak_memory largest_process
    [ -z "$(cat $top/cgroup.subtree_control)" ]
    limits_everything
    [ -z "$(find $top -mindepth 1 -type d)" ]
}

check_user_alone_in_a_scope() {
    new_cgroup x.scope 1000
    limits_everything
    exits 125 inside custody run --cpuset 0,5 -- touch ran
    grep -q 'CPU 5 is not' err
    [ ! -e ran ]
    as_it_began
}

check_other_containments() {
    new_cgroup x.scope 1000
    for mode in subreaper pidns; do
        limits_memory --contain $mode
        measures_the_tree --contain $mode
        as_it_began
    done
}

check_root_alone_in_a_cgroup() {
    new_cgroup plain
    escapees
    run 0 -- true
    says peak_memory largest_process
    run 124 --memory 16M --pids 9 --cpus 1 --cpuset 0 -- sh -c '(setsid consume 32 0 &); sleep 600'
    says limit memory
    as_it_began
}

check_root_of_a_cgroup_namespace() {
    new_cgroup container
    exits 124 inside unshare -mC sh -c "umount $top && mount -t cgroup2 none $top &&
        exec custody run --memory 16M -- consume 32 0"
    as_it_began
}

check_a_shared_cgroup_is_refused() {
    new_cgroup x.scope 1000
    become mark stranger &
    await stranger
    echo 'touch ran' >trials
    for command in 'run --memory 1G -- touch ran' 'run --pids 9 -- touch ran' 'batch --cpus 1 trials'; do
        # shellcheck disable=SC2086
        exits 125 inside custody $command
        grep -q 'shares the cgroup.*alone in a cgroup' err
    done
    [ ! -e ran ]
    run 124 --cpu-time 100ms -- consume 0 20000
    says peak_memory largest_process
    [ "$(cat "$home/cgroup.procs")" = $! ]
    kill $!
    wait
    as_it_began
}

check_what_was_not_delegated_is_refused() {
    controllers=+pids
    new_cgroup x.scope 1000
    exits 125 inside custody run --memory 1G -- touch ran
    grep -q 'has no memory controller.*alone in a cgroup' err
    limits_pids
    user=1001 CUSTODY_STATE_DIR=$PWD/other
    exits 125 inside custody run --pids 9 -- touch ran
    grep -q 'Permission denied.*alone in a cgroup' err
    [ ! -e ran ]
    as_it_began
}

trials_have_their_own() {
    cat >t.jsonl <<'END'
{"command": "consume 20 300"}
{"command": "consume 20 0", "memory": "8M"}
{"command": "test $(nproc) = 1", "cpuset": "1"}
END
    exits 1 inside custody batch --out o t.jsonl
    result 1
    over cpu_ms 300
    over peak_memory_bytes $((20 * mebibyte))
    says peak_memory cgroup_v2
    result 2
    says limit memory
    result 3
    says outcome passed
    under peak_memory_bytes $((8 * mebibyte))
    as_it_began
}

check_batch_in_a_scope() {
    new_cgroup x.scope 1000
    trials_have_their_own
    yes 'test $(nproc) = 1' | head -n 4 >pinned
    exits 0 inside custody batch --jobs 2 --pin --memory 16M --out p pinned
    as_it_began
}

check_batch_alone_in_a_cgroup() {
    new_cgroup plain
    trials_have_their_own
    echo 'kill -INT $(cat batch); sleep 600' >interrupts
    exits 130 inside mark batch custody batch --memory 16M --out p interrupts
    as_it_began
}

serves_a_limit() {
    mkfifo requests
    become custody serve <requests >events &
    exec 3>requests
    echo '{"op":"start","id":"a","argv":["consume","32","0"],"options":{"memory":"16M"}}' >&3
    eventually grep -q '"released"\|"error"' events
    exec 3>&-
    wait $!
    tail -n 1 events >r.json
}

check_serve_in_a_scope() {
    new_cgroup x.scope 1000
    serves_a_limit
    says limit memory
    says peak_memory cgroup_v2
    as_it_began
}

check_serve_leaves_an_undelegated_cgroup_alone() {
    new_cgroup plain
    serves_a_limit
    grep -q 'cannot enforce --memory.*alone in a cgroup' r.json
    as_it_began
}

check_a_helper_and_its_exec_share_them() {
    new_cgroup x.scope 1000
    exits 124 inside custody helper --memory 16M --receipt r.json --exec 'consume 10 0' -- \
        consume 10 0 sh -c 'echo {}; cat'
    says limit memory
    as_it_began
}

check_a_limit_is_blamed_on_its_own_run() {
    new_cgroup x.scope 1000
    run 124 --memory 64M -- custody run --memory 8M -- consume 16 0
    says ended_by exit
    run 124 --memory 16M -- custody run --memory 64M -- consume 32 0
    says limit memory
    echo 8 >"$home/pids.max"
    run 3 --pids 99 -- sh -c '(for i in 1 2 3 4 5 6 7 8; do sleep 600 & done); exit 3'
    grep -q fork err
    says limit null
    as_it_began
}

start_marked() {
    become custody run --memory 64M --receipt r.json -- consume 10 150 mark a &
    front=$!
    await a
    keeper=$(grep -vx $front "$home/custody-self/cgroup.procs")
}

check_the_keeper_is_killed() {
    new_cgroup x.scope 1000
    start_marked
    kill -KILL "$keeper"
    wait
    says verified true
    says peak_memory cgroup_v2
    over peak_memory_bytes $((10 * mebibyte))
    as_it_began
}

check_the_front_is_killed() {
    new_cgroup plain
    start_marked
    kill -KILL $front
    eventually is_empty
    says verified true
    as_it_began
}

check_both_are_killed() {
    new_cgroup x.scope
    start_marked
    kill -STOP "$keeper"
    kill -KILL $front "$keeper"
    wait
    kill -0 "$(cat a)"
    custody sweep
    is_empty
    [ "$(find "$home" -mindepth 1 -type d)" = "$home/custody-self" ]
}

"check_$1"
