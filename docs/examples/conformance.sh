#!/bin/sh
# conformance.sh [--case NAME]... [--lacks WHAT]... BACKEND [OPTION...]
#
# Holds a sandbox backend to what `custody sandbox` promises, with the custody on PATH. The options
# go to each `custody sandbox`. The sandbox needs sh, /proc and the tools that busybox has.
# Prints a line a case, and exits 1 if one failed. CONFORMANCE_PATIENCE is the seconds that any one
# wait may take (120). --lacks says what the backend's service cannot do, and is not asked of it:
#   binary    its output is text, in whole lines
#   stderr    what a command writes to stderr arrives on stdout
#   live      stdin is sent whole before a command starts, and output comes once it has ended
#   deletion  it cannot delete the files of --persist, and `custody stop` must say so
#
# shellcheck disable=SC2016,SC2317,SC2329 # text for the sandbox's shell; functions called by name
set -u

# The first kind share one held sandbox.
held_cases='arguments surroundings streams unread_input statuses order concurrent shell daemon
    files trees user terminal ports supervision exec_timeout exec_interrupt exec_killed'
own_cases='doctor receipt masking timeout copies hold idle persist reuse lost
    front_killed keeper_killed both_killed'
abilities='stderr live deletion binary'
patience=${CONFORMANCE_PATIENCE:-120}
awkward=$(printf '%s\n%s' '-n "it'\''s" $(echo run) `echo run` $HOME * [a-z] \ ; é' ' two  ')

# Checking

fail() { printf '%s\n' "$*" >"$dir/why" && exit 1; }
same() { [ "$2" = "$3" ] || fail "$1: got '$2', not '$3'"; }
has() { grep -q -e "$2" "$dir/$1" || fail "$1 lacks $2: $(cat "$dir/$1")"; }
field() { sed -n 's/.*"'"$1"'":"\{0,1\}\([^",}]*\).*/\1/p'; }
verified() { has receipt '"verified":true'; }
journal_is_empty() { same 'custody ps' "$(custody ps)" ''; }

exits() {
    wanted=$1 && shift
    "$@" >"$dir/out" 2>"$dir/err"
    same "the status of $*" "$?" "$wanted"
}

prints() {
    text=$1 && shift
    exits 0 "$@"
    same "the output of $*" "$(cat "$dir/out")" "$text"
}

await() {
    deadline=$(($(date +%s) + patience))
    until "$@"; do
        [ "$(date +%s)" -lt "$deadline" ] || fail "waited in vain for: $*"
        sleep 0.05
    done
}

# A timer can run out before a slow sandbox has done what the case is about: try a longer one.
with_enough_time() {
    seconds=1
    until "$1" "$seconds"; do
        seconds=$((seconds * 2))
        [ "$seconds" -le "$patience" ] || fail "$1: no time was enough"
    done
}

# Running. A function that begins with `become` replaces its shell, so $! is custody's pid.

become_box() { eval "exec custody sandbox \"\$backend\" --owner $$ $options \"\$@\""; }
box() { (become_box --timeout "$patience" "$@"); }
inside() { custody exec "$run" --timeout "$patience" "$@"; }
has_lines() { [ -f "$dir/$1" ] && [ "$(wc -l <"$dir/$1")" -ge "$2" ]; }
has_spoken() { has_lines "$1" "$2" || ! kill -0 "$job" 2>/dev/null; }

await_lines() {
    await has_spoken "$1" "$2"
    has_lines "$1" "$2" || fail "it ended too soon: $(cat "$dir/$1")"
}

hold() {
    rm -f "$dir/line"
    become_box --hold "$@" >"$dir/line" </dev/null &
    job=$!
    await_lines line 1
    run=$(field run <"$dir/line")
}

# Ends the case as skipped if the backend says that it cannot honour the option.
needs() {
    box "$@" -- true 2>"$dir/err" && return
    grep -e "cannot honour $1" "$dir/err" >"$dir/why" && exit 77
    fail "$1 does not work"
}

lacks_static() { inside --tty -- true 2>&1 | grep custody-static >"$dir/why"; }

# Ends the case as skipped if custody cannot run inside. The command must then be refused by name.
needs_static() {
    lacks_static || return 0
    name=$1 && shift
    exits 125 "$@"
    has err "$name.*custody-static"
    cp "$dir/err" "$dir/why" && exit 77
}

# Processes. Each is known by a word in its argv, which is only ever put together in the sandbox.

member='echo "$0"; sleep 900; :'
family="sh -c '$member' \"\$0-plain\" &
    (setsid sh -c '$member' \"\$0-setsid\" &)
    (env -i \"\$(command -v setsid)\" \"\$(command -v sh)\" -c 'PATH=\$1; $member' \
        \"\$0-bare\" \"\$PATH\" &)
    wait"
census='cat /proc/[0-9]*/cmdline 2>/dev/null | tr "\0" "\n" | grep -x "$0-[a-z]*" | sort -u | wc -l'

count_inside() { inside -- sh -c "$census" "$1"; }
none_inside() { [ "$(count_inside "$1")" = 0 ]; }
# Proves nothing of a sandbox on another machine, where the receipt has to do.
none_here() { [ "$(sh -c "$census" "$1")" = 0 ]; }
is_gone() { none_here "$tag" || fail 'its processes are still running'; }

start_daemon() {
    exits 0 inside -- sh -c "setsid sh -c '$member' \"\$0-daemon\" </dev/null >/dev/null 2>&1 &" "$1"
    await daemon_lives "$1"
}
family_lives() { [ "$(count_inside "$tag")" = 3 ]; }
daemon_lives() { [ "$(count_inside "$1")" = 1 ]; }

# Cases in the shared sandbox

case_arguments() {
    set -- "$awkward" '' -- --help '*' "$(printf 'not UTF-8: \377\001')" ''
    for way in inside box; do
        prints "$(printf '<%s>' "$@" | md5sum)" "$way" -- sh -c 'printf "<%s>" "$@" | md5sum' sh "$@"
    done
}

case_surroundings() {
    exits 0 inside -- sh -c 'mkdir -p "/tmp/$0/$1"' "$tag" "$awkward"
    export PASSED="$awkward"
    show='printf "<%s>" "$GIVEN" "$PASSED" "${EMPTY-unset}" "$(pwd)" "${CUSTODY_RUN:+run}"'
    set -- --env "GIVEN=$awkward" --env PASSED --env EMPTY=
    prints "<$awkward><$awkward><></tmp/$tag/$awkward><run>" \
        inside "$@" --cwd "/tmp/$tag/$awkward" -- sh -c "$show"
    exits 0 inside -- rm -r "/tmp/$tag"
    prints "<$awkward><$awkward><></tmp><run>" box "$@" --cwd /tmp -- sh -c "$show"
    prints unset inside -- sh -c 'echo "${GIVEN-unset}"'
    exits 125 inside --cwd "/tmp/$tag" -- true
    has "$errors" "$tag"
}

case_streams() {
    odd='\000\377\r\n.'
    # The last byte is one that backends hold back, as it may begin their mark for a stream's end.
    { head -c 300000 /dev/urandom && printf '\036'; } >"$dir/bytes"
    if lacks binary; then
        prints "$(md5sum <"$dir/bytes")" inside -- md5sum <"$dir/bytes"
        odd='\303\251 \t\\ "\n\n.\n'
        head -c 90000 /dev/urandom | od -An -tx1 >"$dir/bytes"
    fi
    for way in inside box; do
        exits 0 "$way" --quiet -- sh -c 'cat; printf "$0" >&2' "$odd" <"$dir/bytes"
        cp "$dir/bytes" "$dir/meant.out" && : >"$dir/meant.err"
        # shellcheck disable=SC2059 # it is a format
        printf "$odd" >>"$dir/meant.$errors"
        cmp -s "$dir/meant.out" "$dir/out" || fail "$way: stdout is not what went into stdin"
        cmp -s "$dir/meant.err" "$dir/err" || fail "$way: stderr is not what was written"
    done
    exits 0 inside -- sh -c 'cat >&2' <"$dir/bytes"
    cmp -s "$dir/bytes" "$dir/$errors" || fail 'stderr is not what went into stdin'
}

case_unread_input() {
    head -c 300000 /dev/urandom >"$dir/bytes"
    prints unread inside -- echo unread <"$dir/bytes"
}

case_statuses() {
    for status in 0 7 255; do
        exits "$status" inside -- sh -c "exit $status"
    done
    exits 126 inside -- /dev/null
    exits 127 inside -- "no-$tag"
    exits 137 inside -- sh -c 'kill -KILL $$'
    exits 255 box -- sh -c 'exit 255'
    exits 127 box -- "no-$tag"
    exits 143 box -- sh -c 'kill -TERM $$'
}

merged() { "$@" 2>&1; }

case_order() {
    prints "$(seq 40 | sed 's|^|line |')" merged inside -- \
        sh -c 'for n in $(seq 1 2 40); do echo "line $n"; echo "line $((n + 1))" >&2; done'
}

# None can end before all have begun.
case_concurrent() {
    meet='mkdir -p "$0/$1"; until [ "$(ls "$0" | wc -l)" = 4 ]; do sleep 0.1; done; cat; exit "$1"'
    set --
    for n in 1 2 3 4; do
        echo "$n" | inside -- sh -c "$meet" "/tmp/$tag" "$n" >"$dir/$n" &
        set -- "$@" $!
    done
    for n in 1 2 3 4; do
        wait "$1"
        same "the status and output of command $n" "$? $(cat "$dir/$n")" "$n $n"
        shift
    done
    exits 0 inside -- rm -r "/tmp/$tag"
}

case_shell() {
    exits 3 inside --shell --env "GIVEN=$awkward" -- 'cd /dev; export KEPT="$GIVEN"; PLAIN=1; exit 3'
    prints "</dev><$awkward><1>" inside --shell -- 'printf "<%s>" "$PWD" "$KEPT" "$PLAIN"; unset KEPT'
    prints unset inside --shell -- 'echo "${KEPT-unset}"; cd /'
    inside -- sh -c 'command -v bash' || return 0
    exits 0 inside --shell -- 'source /dev/stdin <<<"deactivate() { echo undone; }"'
    prints undone inside --shell -- deactivate
}

# It logs only once the exec that started it has returned.
case_daemon() {
    logger='until [ -e "$0/go" ]; do sleep 0.1; done; echo a; sleep 0.1; echo b >&2; echo c; : >"$0/on"'
    prints started inside -- sh -c 'mkdir "$0"; sh -c "$1" "$0" & echo started' "/tmp/$tag" "$logger"
    exits 0 inside -- touch "/tmp/$tag/go"
    lacks_static || await inside -- test -e "/tmp/$tag/on"
    exits 0 inside -- rm -rf "/tmp/$tag"
}

copy() { custody cp --timeout "$patience" --receipt "$dir/receipt" "$@"; }

case_files() {
    head -c 300000 /dev/urandom >"$dir/bytes"
    exits 0 copy - "$run:/tmp/$tag/new/file" <"$dir/bytes"
    exits 0 copy "$run:/tmp/$tag/new/file" -
    cmp -s "$dir/bytes" "$dir/out" || fail 'what was read is not what was written'
    exits 125 copy "$run:/tmp/$tag/missing" "$dir/missing"
    has receipt '"code":"ENOENT"'
    exits 125 copy "$run:/tmp/$tag" -
    has receipt '"code":"EISDIR"'
    exits 0 inside -- rm -r "/tmp/$tag"
}

make_tree() {
    mkdir -p "$dir/tree/empty" "$dir/tree/deep"
    head -c 70000 /dev/urandom >"$dir/tree/deep/$awkward"
    printf '#!/bin/sh\necho ran\n' >"$dir/tree/program"
    chmod 750 "$dir/tree/program"
    ln -s program "$dir/tree/link"
    ln -s /nowhere "$dir/tree/dangling"
}

describe_tree() {
    (cd "$dir/$1" && find . -exec stat -c '%A %N' {} + -type f -exec md5sum {} + | sort)
}
is_the_tree() { same "the tree in $1" "$(describe_tree "$1")" "$(describe_tree tree)"; }

case_trees() {
    make_tree
    exits 0 copy "$dir/tree" "$run:/tmp/$tag"
    prints ran inside -- sh -c 'test -L "$0" && test -O "$0" && "$0"' "/tmp/$tag/link"
    exits 0 copy "$run:/tmp/$tag" "$dir/back"
    is_the_tree back
    exits 0 inside -- rm -r "/tmp/$tag"
}

case_user() {
    set -- inside --user 4321:4322 --cwd / --receipt "$dir/receipt" --
    needs_static --user "$@" true
    if [ "$(inside -- id -u)" = 0 ]; then
        prints '4321 4322' "$@" sh -c 'echo "$(id -u) $(id -g)"'
        exits 0 inside -- sh -c 'umask 77; echo private >"$0"' "/tmp/$tag"
        exits 125 copy --user 4321 "$run:/tmp/$tag" -
        has receipt '"code":"EACCES"'
        exits 0 inside -- rm "/tmp/$tag"
    else
        exits 125 "$@" true
        has receipt '"error":{'
    fi
    exits 125 inside --user "no-$tag" --receipt "$dir/receipt" -- true
    has receipt "\"message\":\"[^\"]*no-$tag"
}

case_terminal() {
    needs_static --tty inside --tty -- true
    for way in inside box; do
        exits 7 "$way" --tty -- sh -c 'test -t 0 && test -t 1 && echo terminal >&2; exit 7'
        has out terminal
    done
}

answers() { [ "$(curl -s --noproxy '*' -m "$patience" "http://127.0.0.1:$1/")" = "$tag" ]; }

case_ports() {
    port=$((20000 + $(od -An -N2 -tu2 /dev/urandom) % 10000))
    needs_static --publish custody forward "$run" "$port"
    hold --publish "$port"
    here=$(field "$port" <"$dir/line")
    prints "$here" custody forward "$run" "$port"
    exits 0 inside -- sh -c 'mkdir "/tmp/$0" && cd "/tmp/$0" && echo "$0" >index.html || exit
        busybox httpd -f -p "127.0.0.1:$1" || python3 -m http.server -b 127.0.0.1 "$1" &' "$tag" "$port"
    await answers "$here"
    exits 0 inside -- rm -r "/tmp/$tag"
    exits 0 custody stop "$run"
    exits 7 curl -s --noproxy '*' "http://127.0.0.1:$here/"
}

# The family drops the tag, so only a subreaper can find it.
time_an_untagged_exec_out() {
    exits 124 inside --timeout "$1" --grace 1 --require-proof --receipt "$dir/receipt" -- \
        sh -c "ulimit -m unlimited; $family" "$tag"
    has_lines out 3
}

case_supervision() {
    lacks_static && exit 77
    with_enough_time time_an_untagged_exec_out
    verified
    has receipt '"cpu[a-z_]*":[0-9]'
    none_inside "$tag" || fail 'its descendants are still running'
}

only_the_family_ended() {
    none_inside "$tag" || fail 'its descendants are still running, or the sandbox is not usable'
    daemon_lives "${tag}d" || fail "an earlier command's daemon was ended too"
}

time_an_exec_out() {
    exits 124 inside --timeout "$1" --grace 1 --receipt "$dir/receipt" -- sh -c "$family" "$tag"
    has_lines out 3
}

case_exec_timeout() {
    start_daemon "${tag}d"
    with_enough_time time_an_exec_out
    verified
    only_the_family_ended
}

# The exec is in the foreground, since a background job ignores SIGINT.
signal_an_exec() {
    start_daemon "${tag}d"
    (
        if lacks live; then await family_lives; else await has_lines family 3; fi
        count_inside "$tag" >"$dir/count"
        kill -s "$1" "$(cat "$dir/pid")"
    ) &
    exits "$2" sh -c 'echo $$ >"$0/pid"; exec "$@" >"$0/family"' "$dir" custody exec "$run" \
        --timeout "$patience" --grace 8 --receipt "$dir/receipt" -- sh -c "$family" "$tag"
    same 'descendants alive at first' "$(cat "$dir/count")" 3
    await test -e "$dir/receipt"
    verified
    only_the_family_ended
}

case_exec_interrupt() {
    # If the suite is itself a background job, nothing below it can be interrupted.
    if sh -c 'kill -INT $$'; then signal_an_exec TERM 143; else signal_an_exec INT 130; fi
}

case_exec_killed() { signal_an_exec KILL 137; }

# Cases with sandboxes of their own

case_doctor() {
    eval "exits 0 custody doctor \"\$backend\" --json $doctor_options"
    has out '"sandbox [^"]*","status":"ok"'
}

case_receipt() {
    leave="{ setsid sh -c '$member' \"\$0-daemon\" 2>&1 & } | head -n 1; echo trouble >&2; exit 7"
    exits 7 box --grace 1 --receipt "$dir/receipt" -- sh -c "$leave" "$tag"
    has out "$tag-daemon"
    has receipt '"ended_by":"exit"'
    has receipt '"exit_code":7,'
    has "$errors" trouble
    lacks stderr || has receipt '"tail":"[^"]*trouble'
    verified && is_gone && journal_is_empty
}

case_masking() {
    export HIDDEN="hidden-$tag"
    echo "$HIDDEN" >"$dir/secret"
    mkfifo "$dir/input"
    become_box --redact-env HIDDEN --env HIDDEN --receipt "$dir/receipt" -- sh -c \
        'echo "$HIDDEN" >&2; echo "$HIDDEN ${#HIDDEN}"; read -r _ || sleep "$0"
        case $(cat /proc/[0-9]*/cmdline 2>/dev/null | tr "\0" " ") in *"$HIDDEN"*) exit 9; esac' \
        "$(if lacks live; then echo 1; else echo 0; fi)" <"$dir/input" >"$dir/out" 2>"$dir/err" &
    job=$!
    exec 3>"$dir/input"
    ! lacks live || exec 3>&-
    await spoke_with_no_secret_in_argv
    ! grep -rqFf "$dir/secret" "$CUSTODY_STATE_DIR" || fail 'the secret is in the journal'
    exec 3>&-
    wait "$job"
    same "the status (9 is a secret in an argv inside)" "$?" 0
    said=$(cat "$dir/out")
    ! lacks stderr || said=$(sed 1d "$dir/out")
    same stdout "$said" "[redacted] ${#HIDDEN}"
    has "$errors" '\[redacted\]$'
    ! grep -qFf "$dir/secret" "$dir/err" "$dir/receipt" || fail 'the secret was not masked'

    hold --redact-env HIDDEN --env HIDDEN
    prints '[redacted]' inside -- sh -c 'echo "$HIDDEN"'
    exits 0 custody stop "$run"
}

spoke_with_no_secret_in_argv() {
    has_spoken out 1
    spoke=$?
    ! grep -qsFf "$dir/secret" /proc/[0-9]*/cmdline || fail "the secret is in a process's argv"
    return "$spoke"
}

time_a_run_out() {
    exits 124 box --timeout "$1" --grace 1 --receipt "$dir/receipt" -- sh -c "$family" "$tag"
    has_lines out 3
}

case_timeout() {
    with_enough_time time_a_run_out
    has receipt '"ended_by":"timeout"'
    verified && is_gone && journal_is_empty
}

time_a_run_with_copies_out() {
    rm -rf "$dir/back"
    box --timeout "$1" --grace 1 --copy-in "$dir/tree/.:/tmp/$tag" \
        --copy-out "/tmp/$tag:$dir/back" -- sh -c ': >"$0/begun"; sleep 900' "/tmp/$tag" 2>"$dir/err"
    same 'the status' "$?" 124
    rm "$dir/back/begun"
}

case_copies() {
    make_tree
    with_enough_time time_a_run_with_copies_out
    is_the_tree back
    # Some sandboxes share their /tmp with the host, so this one clears it.
    exits 7 box --copy-in "$dir/tree/program:/tmp/$tag/" -- sh -c '"$0/program"; rm -r "$0"; exit 7' "/tmp/$tag"
    has out ran
    journal_is_empty
}

case_hold() {
    hold --receipt "$dir/receipt"
    start_daemon "$tag"
    same 'its state' "$(custody ps --json | field state)" running
    exits 0 custody stop "$run"
    exits 0 wait "$job"
    verified && is_gone && journal_is_empty
    exits 125 inside -- true
    prints '' box --hold --exec 'custody exec "$CUSTODY_HANDSHAKE_RUN" -- true'
    (await has_lines out 1) | exits 0 box --hold || exit
    journal_is_empty
}

outlast_the_idle_time() {
    hold --idle "$1" --timeout "$((patience + $1 * 2))" --receipt "$dir/receipt"
    inside -- sh -c 'echo begun; sleep "$0"; echo ended' "$(($1 + 1))" >"$dir/said"
    exits 0 wait "$job"
    has_lines said 1
}

case_idle() {
    with_enough_time outlast_the_idle_time
    has said ended
    verified && journal_is_empty
}

remove_kept() {
    kept=$(custody ps --json | field run)
    if [ "$1" = --persist ] && lacks deletion; then
        exits 123 custody stop "$kept"
        exits 0 custody forget "$kept"
    else
        exits 0 custody stop "$kept"
    fi
}

# Two runs race for a new key, a third sees what both did, and one command removes it.
keeps_on_purpose() {
    needs "$1" other
    remove_kept "$1"
    box "$1" key -- sh -c 'echo a >"$0.a"' "$tag" &
    exits 0 box "$1" key --receipt "$dir/receipt" -- sh -c 'echo b >"$0.b"' "$tag"
    exits 0 wait $!
    verified
    has receipt '"state":"kept"'
    exits 0 custody sweep
    same 'what is kept' "$(custody ps | grep -c ' kept ')" 1
    prints ab box "$1" key -- sh -c 'cat "$0.a" "$0.b" | tr -d "\n"' "$tag"
    "$2"
    remove_kept "$1"
    is_gone && journal_is_empty
    exits 1 box "$1" key -- test -e "$tag.a"
}

processes_end() {
    hold --persist key
    start_daemon "$tag"
    exits 0 custody stop "$run"
    is_gone
}

processes_stay() {
    hold --reuse key
    start_daemon "$tag"
    exits 0 custody stop "$run"
    prints 1 box --reuse key -- sh -c "$census" "$tag"
}

case_persist() { keeps_on_purpose --persist processes_end; }
case_reuse() { keeps_on_purpose --reuse processes_stay; }

# A shared sandbox is the one kind that custody itself can remove from under a hold.
case_lost() {
    needs --reuse key
    kept=$(custody ps --json | field run)
    hold --reuse key --receipt "$dir/receipt"
    inside --receipt "$dir/exec" -- sh -c ': >"$0"; sleep 900' "$tag" &
    await inside -- test -e "$tag"
    exits 0 custody stop "$kept"
    exits 125 wait $!
    has exec '"ended_by":"sandbox_lost"'
    exits 125 wait "$job"
    has receipt '"ended_by":"sandbox_lost"'
    journal_is_empty
}

# Without live output, only another command can tell that the family is there.
start_family() {
    if lacks live; then
        hold --grace 1 --receipt "$dir/receipt"
        exits 0 inside -- sh -c "($family) >/dev/null 2>&1 &" "$tag"
        await family_lives
    else
        become_box --grace 1 --receipt "$dir/receipt" -- sh -c "$family" "$tag" >"$dir/family" &
        job=$!
        await_lines family 3
    fi
    custody ps --json >"$dir/entry"
    keeper=$(field keeper_pid <"$dir/entry")
}

is_released() { [ -e "$dir/receipt" ] && [ -z "$(custody ps)" ]; }
is_abandoned() { [ "$(custody ps --json | field state)" = abandoned ]; }

case_front_killed() {
    start_family
    kill -KILL "$job"
    await is_released
    verified && is_gone
}

case_keeper_killed() {
    start_family
    kill -KILL "$keeper"
    await is_released
    verified && is_gone
}

case_both_killed() {
    # Nothing is then above local's processes, and with no cgroup only their environment names them.
    if [ "$backend" = local ] && ! custody run --contain cgroup -- true; then
        family=$(printf '%s' "$family" | sed 's/env -i/env/')
    fi
    start_family
    kill -STOP "$job" "$keeper"
    kill -KILL "$keeper" "$job"
    await is_abandoned
    # With no cgroup, a sweep cannot vouch for this machine's processes. It must for the sandbox.
    if [ "$(field containment <"$dir/entry")" = subreaper ]; then
        exits 123 custody sweep
        ! grep -qE '"kind":"sandbox"[^}]*"state":"(remaining|unknown)"' "$dir/receipt" ||
            fail "the sandbox was not removed: $(cat "$dir/receipt")"
        exits 0 custody forget "$(field run <"$dir/entry")"
    else
        exits 0 custody sweep
        verified
    fi
    is_gone && journal_is_empty
}

# The suite

usage() {
    # shellcheck disable=SC2086
    echo "usage: conformance.sh [--case NAME]... [--lacks WHAT]... BACKEND [OPTION...]; cases:" \
        $held_cases $own_cases >&2
    exit 2
}

is_among() { printf '%s\n' "$2" | grep -qwF -e "$1"; }
lacks() { is_among "$1" "$lacked"; }

read_arguments() {
    chosen='' lacked='' options='' doctor_options='' before=''
    while :; do
        case ${1-} in
        --case) is_among "${2:-none}" "$held_cases $own_cases" && chosen="$chosen $2" ;;
        --lacks) is_among "${2:-none}" "$abilities" && lacked="$lacked $2" ;;
        *) break ;;
        esac || usage
        shift 2
    done
    case ${1:--} in -*) usage ;; esac
    backend=$1 && shift
    n=0
    for word; do
        n=$((n + 1))
        eval "option_$n=\$word"
        options="$options \"\$option_$n\""
        for flag in --image --host --port --key --set --user --mode --runtime; do
            if [ "${word%%=*}" = "$flag" ] || [ "$before" = "$flag" ]; then
                doctor_options="$doctor_options \"\$option_$n\""
            fi
        done
        before=$word
    done
}

enter() {
    dir=$work/$1
    tag=conformance$(od -An -N8 -tx1 /dev/urandom | tr -d ' ')
    export CUSTODY_STATE_DIR="$work/$2/state"
    mkdir -p "$dir"
}

run_case() {
    if is_among "$1" "$held_cases"; then
        enter "$1" held
        [ -s "$work/held/line" ] || (enter held held && hold) >"$dir/log" 2>&1
        run=$(field run <"$work/held/line")
    else
        enter "$1" "$1"
    fi
    ("case_$1") >>"$dir/log" 2>&1 </dev/null
    case $? in
    0) echo "ok   $1" ;;
    77) echo "skip $1: $(cat "$dir/why")" ;;
    *)
        failed=1
        echo "FAIL $1"
        cat "$dir/why" "$dir/err" "$dir/log" 2>/dev/null | head -n 20 | cut -c-2000 | sed 's/^/     /'
        ;;
    esac
}

# A journal that still names something is the only record of it, so then the folder stays.
clear_up() {
    left=
    for CUSTODY_STATE_DIR in "$work"/*/state; do
        [ -d "$CUSTODY_STATE_DIR" ] || continue
        for run in $(custody ps | sed '1d; s/ .*//'); do
            custody stop "$run" && continue
            lacks deletion && custody ps | grep -q "^$run.* --persist " && custody forget "$run"
        done
        custody sweep --quiet >&2 && [ -z "$(custody ps)" ] && continue
        left=1 failed=1
        echo "FAIL something is left: CUSTODY_STATE_DIR=$CUSTODY_STATE_DIR custody ps"
    done
    [ -n "$left" ] || rm -rf "$work"
    exit "$failed"
}

read_arguments "$@"
if lacks stderr; then errors=out; else errors=err; fi
work=$(mktemp -d) || exit 2
failed=0
trap clear_up EXIT
trap 'failed=1; exit' HUP INT TERM
for name in ${chosen:-$held_cases $own_cases}; do
    run_case "$name"
done
