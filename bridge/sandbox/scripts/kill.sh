# Sends $signal to each process whose tag is from $low to $high, in bytes, and to its descendants.
# shell_kill_script() in ../shell.h has the contract. The script forks nothing, so it works at a
# limit on processes. Some login shells cannot quote a line end, so it has none.
# Sent as one line.
# shellcheck shell=sh disable=SC1007,SC2015,SC2034,SC2086,SC2154

LC_ALL=C
IFS=' '
set +efu
exec 2>/dev/null
found=' '
read -r self rest </proc/self/stat || { echo 'there is no /proc'; exit 1; }

# A name can hold anything, but the last line has all that follows it. The zombie of a main thread
# stands for the other threads, which are skipped like the kernel's.
describe() {
    line=
    while read -r rest; do line=$rest; done <"/proc/$1/stat"
    [ -n "$line" ] || return 1
    set -- ${line##*) }
    parent=$2 group=$3 start=${20} alive=1 skip=$(($7 & 2097152 || ${36} == -1))
    case $1.${18} in [ZX].[01]) alive=;; esac
}

marked() {
    while read -r rest what rest soft rest; do
        [ "$what" = resident ] || continue
        [ "$soft" -ge $low ] && [ "$soft" -le $high ]
        return
    done <"/proc/$1/limits"
    missed=1
    return 1
}

# A stopped process neither forks, nor orphans its children, nor frees a place for another.
take() {
    unset old${era}_$1
    ours="$ours$1 " groups="$groups $3"
    [ -n "$4" ] || return 0
    [ $signal != 9 ] || kill -STOP $1
    left="$left $1.$2"
    case $found in *" $1.$2 "*) ;; *) found="$found$1.$2 " fresh=1;; esac
}

# A shell reads a byte at a time, so old unrelated processes are read once, until pids wrap around.
remember() {
    others="$others $2"
    [ $start -gt $(((began - 30) * 100)) ] || eval "old${era}_$1=$2"
}

visit() {
    eval "one=\$old${era}_$1"
    [ -z "$one" ] || { others="$others $one"; return; }
    case $ours in *" $1 "*) return;; esac
    describe $1 || { missed=1; return; }
    [ $skip = 0 ] || return
    if [ $1 = $self ]; then
        shared="$shared$group "
    elif case $found in *" $1.$start "*) ;; *) marked $1;; esac; then
        take $1 $start $group $alive
    else
        remember $1 $1.$start.$group.$alive.$parent
    fi
}

# Processes that dropped the tag are known by their parents.
adopt() {
    more=1
    while [ -n "$more" ]; do
        more= list=$others others=
        for one in $list; do
            case $ours in
                *" ${one##*.} "*) IFS=.; set -- $one; IFS=' '; take "$@"; more=1;;
                *) others="$others $one";;
            esac
        done
    done
    for one in $others; do
        one=${one#*.*.}
        shared="$shared${one%%.*} "
    done
}

# A process that forks and exits at once is never in a listing for long, but it is the newest.
chase() {
    for try in 1 2 3 4 5 6 7 8; do
        read -r rest rest rest rest newest </proc/loadavg && [ "$newest" != "$chased" ] || break
        chased=$newest
        visit $newest
    done
}

scan() {
    ours=' ' shared=' 0 1 ' others= groups= left= fresh= missed=
    read -r rest rest rest rest newest </proc/loadavg
    [ "$newest" -ge $latest ] || era=$((era + 1))
    latest=${newest:-0}
    for path in /proc/[0-9]*; do visit ${path#/proc/}; done
    [ $signal != 9 ] || chase
    adopt
}

# Parents go first: one that saw its child die would carry on, or exit as if all were well.
send() {
    for one in $left; do eval "due_${one%.*}=${one#*.}"; done
    for one in $left; do
        parent=${one%.*} chain=
        while next=$parent; eval "due=\$due_$next"; unset due_$next
            [ -n "$due" ] && describe $next && [ $start = $due ]; do
            chain="$next $chain"
        done
        [ -z "$chain" ] || kill -$signal $chain
    done
}

# A group with no unrelated process in it is killed in one call, which no fork can outrun.
send_groups() {
    for one in $groups; do
        case $shared in *" $one "*) ;; *) kill -9 -$one; shared="$shared$one ";; esac
    done
}

# The command is the oldest child of the shell that waits behind it, or else the oldest process.
send_to_command() {
    oldest= waiter=
    for one in $left; do
        read -r line <"/proc/${one%.*}/cmdline"
        case $line in *'-c# custody-linger '*) waiter="$waiter ${one%.*} ";; esac
    done
    for one in $left; do
        describe ${one%.*} || continue
        case ${waiter:- $parent } in *" $parent "*) ;; *) continue;; esac
        [ -n "$oldest" ] && [ $((start - ${oldest#*.})) -ge $((${one%.*} < ${oldest%.*})) ] ||
            oldest=$one
    done
    [ -z "$oldest" ] || kill -$((signal % 256)) ${oldest%.*}
}

tick() { read -r now rest </proc/uptime && now=${now%.*} || now=$((rounds / 50)); }

rounds=0 calm=0 era=0 latest=0 chased=
tick
began=$now
scan
if [ $signal = 9 ]; then
    while rounds=$((rounds + 1)); tick; do
        if [ -z "$fresh" ] || [ $((now - began)) -ge 3 ]; then send_groups; send; fi
        if [ -n "$left" ]; then
            calm=0
        else
            calm=$((calm + 1))
            [ -n "$missed" ] && [ $calm -lt 4 ] || break
        fi
        scan
        [ $((now - began)) -lt 6 ] || [ $rounds -lt 4 ] || { send; break; }
    done
elif [ $signal -gt 256 ]; then
    send_to_command
elif [ $signal != 0 ]; then
    send
fi

[ -n "$left" ] || exit 0
list=
for one in $left; do list="$list ${one%.*}"; done
echo $list
exit 1
