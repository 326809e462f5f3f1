#!/bin/sh
# shellcheck shell=dash disable=SC2016
# checks.sh NAME: one check of limits under systemd. Only for the virtual machine, where it runs as
# root in a service that is not delegated. The first command that fails ends it.
# shellcheck source=tests/unified/functions.sh
. /functions.sh
export CUSTODY_STATE_DIR="$PWD/state"
unit=${PWD##*/}.service

# Each of these takes options of systemd-run, and then a command.
start() { systemd-run --quiet --same-dir --collect -E CUSTODY_STATE_DIR "$@"; }
service() { start --wait --pipe "$@"; }
session() { service -p User=user -p PAMName=login -E "CUSTODY_STATE_DIR=$PWD/user" "$@"; }

# A terminal emulator's scope, which has the shell in it too.
terminal() { session systemd-run --quiet --user --scope sh -c '"$@"; exit' sh "$@"; }

has_ended() { ! systemctl --quiet is-active "$unit"; }
is_dead() { ! kill -0 "$(cat "$1")"; }
has_no_scope() { [ -z "$(find /sys/fs/cgroup -type d -name 'custody-*')" ]; }

# meets_the_limit LAUNCHER...
meets_the_limit() {
    rm -f r.json
    exits 124 "$@" run --memory 16M --receipt r.json -- consume 32 0
    says limit memory
    says verified true
    eventually has_no_scope
}

check_a_limit_outlasts_a_reload() {
    start --unit "$unit" custody run --memory 16M --receipt r.json -- \
        sh -c 'touch started; await reloaded; consume 32 0'
    await started
    systemctl daemon-reload
    touch reloaded
    eventually has_ended
    says limit memory
    says verified true
    eventually has_no_scope
}

check_one_trial_meets_its_limit() {
    printf '%s\n' '{"command": "true"}' '{"command": "consume 32 0", "memory": "16M"}' \
        '{"command": "consume 20 0"}' >t.jsonl
    exits 1 service custody batch --out o t.jsonl
    result 2
    says limit memory
    result 3
    says outcome passed
    says peak_memory cgroup_v2
    eventually has_no_scope
}

check_root_in_a_service() {
    meets_the_limit custody
    exits 0 custody run --pids 9 --cpus 1 --cpuset 1 -- grep Cpus_allowed_list /proc/self/status
    grep -q ':.1$' out
    custody doctor | grep 'can set --memory --pids --cpus --cpuset --cpu-time$'
}

check_a_user_in_a_session_and_a_terminal() {
    meets_the_limit session custody
    meets_the_limit terminal custody
    meets_the_limit session systemd-run --quiet --user --scope custody
    exits 124 session custody run --cpu-time 100ms -- consume 0 20000
}

check_python() {
    cat >program.py <<'END'
import custody
with custody.run(["consume", "32", "0"], memory="16M") as run:
    run.wait()
assert run.receipt["limit"] == "memory", run.receipt
END
    exits 0 session python3 program.py
    eventually has_no_scope
}

check_a_stack_and_its_services() {
    cat >stack.yaml <<'END'
services:
  small:
    command: echo {}; await go; consume 32 0
    memory: 16M
    receipt: r.json
END
    for options in '--contain cgroup' '--contain subreaper --pids 99'; do
        rm -f go r.json
        # shellcheck disable=SC2086
        custody stack $options stack.yaml --exec 'touch go; sleep 600' || true
        [ -e go ]
        says limit memory
    done
    eventually has_no_scope
}

check_systemd_is_asked_only_when_needed() {
    exits 0 service --unit "$unit" custody run --receipt r.json -- cat /proc/self/cgroup
    grep -q "/$unit/custody-" out
    exits 0 service --unit "d-$unit" -p Delegate=yes custody run --memory 1G -- cat /proc/self/cgroup
    grep -q "/d-$unit/custody-" out
    exits 125 custody run -- custody run --memory 1G -- true
    grep -q 'give that run the limit' err
    exits 125 env SLURM_JOB_ID=1 custody run --memory 1G -- true
    grep -q 'sbatch --mem' err
}

check_the_limits_of_the_unit_still_hold() {
    exits 0 service --slice work.slice -p MemoryMax=64M -p TasksMax=50 -p CPUQuota=150% \
        -p CPUAffinity=1 custody run --memory 1G -- sh -c \
        'cd /sys/fs/cgroup/work.slice/custody-*.scope; echo $(cat memory.max pids.max cpu.max; nproc)'
    [ "$(cat out)" = '67108864 50 150000 100000 1' ]
}

# start_marked COMMAND...: the run's command takes a while to stop, which a second TERM would cut short.
start_marked() {
    rm -f a r.json stopped
    start --unit "$unit" "$@" custody run --memory 64M --receipt r.json -- \
        sh -c 'trap "consume 0 300; touch stopped; exit" TERM; mark a & wait'
    await a
    grep -q 'custody-.*scope' "/proc/$(cat a)/cgroup"
}

stops_gracefully() {
    start_marked "$@"
    systemctl stop "$unit"
    is_dead a
    [ -e stopped ]
    says verified true
}

check_stopping_the_unit_ends_the_run() {
    stops_gracefully
    stops_gracefully sh -c '"$@"; exit' sh
    start_marked sh -c '"$@"; exit' sh
    systemctl kill --signal KILL "$unit"
    await r.json
    is_dead a
    eventually has_no_scope
}

check_custody_is_killed() {
    for victim in keeper both; do
        rm -f a r.json
        custody run --memory 64M --receipt r.json -- mark a &
        await a
        keeper=$(cut -d' ' -f4 "/proc/$(cat a)/stat")
        kill -STOP "$keeper"
        [ $victim = keeper ] || kill -KILL $!
        kill -KILL "$keeper"
        wait
        [ $victim = keeper ] || custody sweep
        says verified true
        eventually is_dead a
        eventually has_no_scope
    done
    eventually sh -c '! pidof custody'
}

check_the_remedies_for_custody_static() {
    exits 125 custody-static run --memory 1G -- true
    grep -q 'custody-static cannot load.*`systemd-run --scope -p Delegate=yes' err
    meets_the_limit systemd-run --quiet --scope -p Delegate=yes custody-static
    exits 125 session custody-static run --memory 1G -- true
    grep -q '`systemd-run --user --scope -p Delegate=yes' err
    meets_the_limit session systemd-run --quiet --user --scope -p Delegate=yes custody-static
}

check_the_remedies_for_a_service_of_a_user() {
    exits 125 service -p User=worker custody run --contain cgroup -- true
    grep -q 'set Delegate=yes in the service' err
    meets_the_limit service -p User=worker -p Delegate=yes custody
    exits 125 service -p User=worker custody run --memory 1G -- true
    grep -q 'loginctl enable-linger' err
    loginctl enable-linger worker
    systemctl start user@1001.service
    meets_the_limit service -p User=worker custody

    exits 125 service -p User=worker custody run --cpuset 0 -- true
    grep -q 'systemctl edit user@.service' err
    mkdir /run/systemd/system/user@.service.d
    printf '[Service]\nDelegate=cpuset\n' >/run/systemd/system/user@.service.d/override.conf
    systemctl daemon-reload
    systemctl restart user@1001.service
    exits 0 service -p User=worker custody run --cpuset 0 -- true
}

"check_$1"
