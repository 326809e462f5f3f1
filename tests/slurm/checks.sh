#!/bin/bash
# checks.sh FILTER: runs the checks that match, all at once, each in a folder and with a journal of
# its own. Every batch is the manual's example, as it is written there.
# shellcheck disable=SC2016,SC2317 # the trials expand their own variables; checks are called by name
set -uo pipefail

eventually() {
    local deadline=$((SECONDS + 90))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
        sleep 0.2
    done
}

submit() {
    job=$(sbatch --parsable "$@" "$(command -v slurm-example.sh)")
}

# states PATTERN: each of the job's tasks is in such a state.
states() {
    local seen
    seen=$(squeue --noheader --states all --array --jobs "$job" --format %T)
    [ -n "$seen" ] && ! grep -qvxE "$1" <<<"$seen"
}

completes() {
    eventually states 'COMPLETED|FAILED'
    states COMPLETED
}

# trials COUNT COMMAND...: the commands take turns, eight at a time, so that each shard has each.
trials() {
    jq -nc --argjson count "$1" \
        'range($count) | {command: $ARGS.positional[(. / 8 | floor) % ($ARGS.positional | length)]}' \
        --args "${@:2}" >trials.jsonl
}

all_passed_once() {
    jq -se --argjson count "$1" \
        'length == $count and (map(.id) | unique | length) == $count and
         all(.outcome == "passed" and (.tainted | not))' results/*/results.jsonl
}

has_files() {
    [ "$(find . -maxdepth 1 -name "$2" -size +0 | wc -l)" = "$1" ]
}

has_results() {
    [ "$(cat results/*/results.jsonl | wc -l)" = "$1" ]
}

# A mark holds a lock on its file for as long as it lives.
all_dead() {
    for file; do
        flock --nonblock "$file" true || return 1
    done
}

requeue_on() {
    scontrol requeuehold "$job"
    eventually states PENDING
    scontrol update JobId="$job" ReqNodeList="$1"
    scontrol release "$job"
}

check_array() {
    trials 32 'setsid mark daemon.$CUSTODY_TRIAL & await daemon.$CUSTODY_TRIAL'
    submit --exclude n3
    completes
    all_passed_once 32
    all_dead daemon.*
    custody report --json results/* | jq -e '.complete and .totals.leaked == 32'
    custody ps --json | jq -e '. == []'
}

# One task, whose second trial hangs the first time. `$1` comes before that.
start_task_that_hangs() {
    trials 16 'echo >>first' "test -e hung || { $1; setsid mark daemon & exec mark hung; }"
    submit --array 0 --nodelist n1
    eventually has_files 1 hung
    eventually has_files 1 daemon
    eventually has_results 1
}

goes_on_at() {
    requeue_on "$1"
    completes
    all_passed_once 2
    [ "$(wc -l <first)" = 1 ]
    jq -se --arg host "$1" 'map(.host) == ["n1", $host]' results/0/results.jsonl
    all_dead hung daemon
}

check_requeue_in_good_order() {
    start_task_that_hangs true
    goes_on_at n2
    grep '1 not finished' slurm-*.out
    jq -e '.unchecked == []' results/0/batch.json
    custody ps --json | jq -e '. == []'
}

# The trial outlasts KillWait, so Slurm kills custody with it.
goes_on_after_a_kill_at() {
    start_task_that_hangs 'trap "" TERM'
    goes_on_at "$1"
    custody report --json results/0 | jq -e 'any(.notes[]; .kind == "unchecked")'
    grep "$2" slurm-*.out
}

check_requeue_after_a_kill_on_the_same_node() {
    goes_on_after_a_kill_at n1 'going on, but .* on n1 is not verified'
    custody ps --json | jq -e 'length == 1'
}

check_requeue_after_a_kill_on_another_node() {
    goes_on_after_a_kill_at n2 'going on, but .* on n1 is not verified'
    custody ps --json | jq -e 'length == 1'
}

check_requeue_with_a_journal_on_each_node() {
    export CUSTODY_STATE_DIR=/tmp/state
    goes_on_after_a_kill_at n2 'killed on n1'
}

# Without a cgroup, Slurm signals one process after another. The second script would exit 0.
check_cancel() {
    trials 16 'test -e again || exec mark hung.$CUSTODY_TRIAL' \
        'test -e again || mark hung.$CUSTODY_TRIAL; true'
    submit --nodelist n3
    eventually has_files 16 'hung.*'
    scancel "$job"
    eventually states CANCELLED
    all_dead hung.*
    has_results 0
    touch again
    submit --nodelist n3
    completes
    all_passed_once 16
}

check_remedies() {
    for option in --memory=100M --contain=cgroup; do
        status=0
        srun --nodelist n1 custody run "$option" -- true 2>said || status=$?
        cat said
        [ "$status" = 125 ]
        grep Slurm said
        [[ $(<said) != *systemd-run* ]]
    done
}

run_check() {
    mkdir "$1" && cd "$1" || exit
    export CUSTODY_STATE_DIR=$PWD/state
    set -eE
    trap 'echo "failed at line $LINENO: $BASH_COMMAND"; squeue --states all; tail -n 20 slurm-*.out' ERR
    "check_$1"
}

declare -A started=()
for name in $(compgen -A function check_ | sed 's/^check_//'); do
    # shellcheck disable=SC2053 # a pattern
    [[ $name == $1 ]] || continue
    run_check "$name" &>"$name.log" &
    started[$name]=$!
done
((${#started[@]} > 0)) || { echo "No check matches $1" >&2 && exit 1; }

failures=0
for name in "${!started[@]}"; do
    if wait "${started[$name]}"; then
        echo "ok $name"
    else
        echo "FAILED $name"
        sed 's/^/    /' "$name.log"
        failures=$((failures + 1))
    fi
done
exit $((failures > 0))
