# The functions that an anchor is made of. Nothing but the watchdog's helpers is in the background,
# where a shell ignores INT and QUIT for good.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2034,SC2086,SC2154

# Writes the clock's ticks, and the heartbeats from descriptor 3, to the FIFO $1.
listen() {
    { while sleep $seconds; do echo tick; done; } >"$1" & ticker=$!
    { while read -r line; do echo beat; done; echo over; } <&3 >"$1" &
    exec 3<&-
}

# Returns when the heartbeats have ended, or too many are missing.
count() {
    missed=0
    while read -r event; do
        case $event in
            tick) [ $((missed += 1)) -le $misses ] || break;;
            over) break;;
            *) missed=0;;
        esac
    done
}

# Where there is no custody, this just fails.
hold() {
    exec "$custody" sandbox local --hold --quiet --grace 1s --receipt "$folder/receipt"
}

# Prints "held", with the id of the run if `hold` started one.
announce() {
    read -r line
    case $line in *'"run":"'*)
        run=${line#*'"run":"'}
        run=${run%%'"'*}
        echo $run >"$folder/run" && echo "held $run" && return;;
    esac
    echo held
}
