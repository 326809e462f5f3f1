# shellcheck shell=dash
# What the checks of both virtual machines use.

exits() {
    local wanted="$1" status=0
    shift
    "$@" >out 2>err || status=$?
    cat out err
    [ "$status" = "$wanted" ]
}

value() { tr -d ' \n"' <r.json | grep -o "[{,]$1:[^,}]*" | head -n 1 | cut -d: -f2; }
says() { [ "$(value "$1")" = "$2" ]; }
over() { [ "$(value "$1" | cut -d. -f1)" -ge "$2" ]; }
under() { [ "$(value "$1" | cut -d. -f1)" -lt "$2" ]; }
result() { sed -n "$1p" o/results.jsonl >r.json; }
eventually() { until "$@"; do sleep 0.1; done; }
