# custody-linger MARK BOUND ENDINGS COMMAND...
# shellcheck shell=sh disable=SC2064,SC2086,SC2317,SC3013,SC3045
# Runs the command, then waits up to BOUND for what it left working, by the rules of helper/process/linger.c.
# Times are in hundredths of a second. After one of the signals ENDINGS, nothing is waited for.
# The first line is how shell.c tells this shell from the command.

_custody_signal=
trap : HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM XCPU XFSZ VTALRM PROF
# The shell must not remark on the command's death.
exec 3>&2 2>/dev/null
for _custody_each in $3; do trap "_custody_signal=$_custody_each" $_custody_each; done
(
    [ -z "$_custody_signal" ] || exit $((128 + _custody_signal))
    shift 3
    exec "$@" 2>&3 3>&-
)
status=$?
trap 'exit $status' EXIT
unset IFS
LC_ALL=C mark=$(($1 * 1024)) bound=$2 quiet=15 most=64 peeker=

tick() {
    read -r now _ </proc/uptime || exit
    now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

describe() {
    line=
    while read -r rest; do line=$rest; done <"/proc/$1/stat"
    [ -n "$line" ] || return 1
    name=${line#*\(}
    name=${name%\)*}
    set -- ${line##*\) }
    state=$1 cpu=$((${12} + ${13} + ${14} + ${15})) start=${20}
}

is_marked() {
    while read -r _ what _ soft _; do
        [ "$what" != resident ] || break
    done <"/proc/$1/limits" && [ "$soft" = $mark ]
}

# A shell reads a byte at a time, so each process is judged only once, and a grep, if there is one,
# narrows a long list down. This shell has the mark, so one that works finds something.
list_left() {
    left='' count=0
    set -- /proc/[0-9]*/limits
    if [ $# -gt $most ]; then
        found=$(grep -l "^Max resident set  *$mark " "$@")
        [ -z "$found" ] || set -- $found
    fi
    for path; do
        pid=${path#/proc/}
        pid=${pid%/*}
        eval "kind=\$_custody_kind_$pid"
        if [ -z "$kind" ]; then
            kind=other
            [ $pid != $$ ] && describe $pid && [ $start -ge $born ] && is_marked $pid && kind=ours
            eval "_custody_kind_$pid=$kind"
        fi
        [ $kind = ours ] && [ $((count += 1)) -le $most ] && left="$left $pid"
    done
}

has_writer() {
    for other in $left; do
        for fd in "/proc/$other/fd/"*; do
            [ $fd -ef $1 ] || continue
            { read -r _ && read -r _ flags; } <"/proc/$other/fdinfo/${fd##*/}"
            case $flags in *[12]) return 0 ;; esac
        done
    done
    return 1
}

# `read -t 0` takes nothing out of a pipe, and with a writer there it is true only for data.
has_unread() {
    if [ -z "$peeker" ]; then
        peeker=bash
        read -r -t 0 _ </dev/null && peeker=self
    fi
    case $peeker in
    self) read -r -t 0 _ ;;
    *) BASH_ENV='' bash -c 'read -t 0' ;;
    esac <>$1
}

is_short_sleep() {
    [ "$name" = sleep ] || return 1
    read -r line <"/proc/$1/cmdline"
    line=${line##*sleep}
    case $line in '' | *[!0-9.]*) return 1 ;; esac
    line=${line%.*}
    [ "${line:-0}00" -lt $bound ]
}

sample() {
    describe $1 && [ $state != Z ] || return 0
    alive=1 ended='' unread='' taken='' waits_in='' cpu_before='' taken_before='' worked=''
    input=/proc/$1/fd/0
    if [ -p $input ] && ! [ $input -ef /proc/$$/fd/0 ]; then
        has_writer $input || ended=1
        ! has_unread $input || unread=1
        read -r _ taken <"/proc/$1/io"
    fi
    read -r waits_in <"/proc/$1/wchan"
    eval "cpu_before=\$_custody_cpu_$1 taken_before=\$_custody_taken_$1 worked=\$_custody_worked_$1"
    case $state.$waits_in in [RD].* | *pipe_write | *sock_alloc_send* | *sk_stream_wait*) worked=$now ;; esac
    if [ $((cpu - ${cpu_before:-$cpu})) -gt 1 ] || [ "$taken" != "${taken_before:-$taken}" ] ||
        { [ -n "$ended$unread" ] && is_short_sleep $1; }; then
        worked=$now
    fi
    eval "_custody_cpu_$1=$cpu _custody_taken_$1=$taken _custody_worked_$1=$worked"
    if [ "$worked" = $now ] || [ "$ended$unread" = 11 ]; then busy=$now; fi
    if [ -n "$ended" ] && { [ -n "$unread" ] || [ $((now - ${worked:-0})) -lt $quiet ]; }; then
        [ $((named += 1)) -gt 3 ] || unfinished="$unfinished${unfinished:+, }$name (pid $1)"
    fi
}

# Without a `sleep` that takes fractions, the clock is watched.
pause() {
    sleep 0.03 && return
    until=$((now + 3))
    while tick && [ $now -lt $until ]; do :; done
}

describe $$ || exit
born=$start
tick
began=$now busy=$now
while [ -z "$_custody_signal" ]; do
    alive='' unfinished='' named=0
    read -r _ _ _ _ newest </proc/loadavg
    list_left
    for pid in $left; do sample $pid; done
    if [ -z "$alive" ]; then
        # One that forked and exited during the look has left a child that was not in the list.
        read -r _ _ _ _ latest </proc/loadavg
        [ "$latest" != "$newest" ] && [ "${_custody_empty:=0}" -lt 1 ] || exit
        _custody_empty=1
        continue
    fi
    _custody_empty=0
    [ $((now - busy)) -lt $quiet ] || exit
    if [ $((now - began)) -ge $bound ]; then
        [ -n "$unfinished" ] || exit
        [ $status != 0 ] || status=124
        printf "custody: ended %s while it was still working through the command's output, %s\n" \
            "$unfinished" \
            'so output may be lost (wait for it in the command, or give it a longer --linger)' >&3
        exit
    fi
    pause
    tick
done
