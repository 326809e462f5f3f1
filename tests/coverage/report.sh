#!/bin/sh
# report.sh BUILD SOURCE...: prints line coverage by layer, and lists each line that never ran.
set -eu

build=$1
shift
for source; do
    counters=$build/obj/${source%.c}.gcda
    # A file with no function has none.
    [ ! -s "$counters" ] || gcov --stdout "$counters"
done >"$build/annotated.txt"

awk -F: -v missed="$build/missed.txt" '
    function row(name) { printf "%-11s %5.1f%% of %d lines\n", name, 100 * ran[name] / all[name], all[name] }
    BEGIN { printf "" >missed }
    $2 == 0 && $3 == "Source" { file = $4; layer = file; sub("/.*", "", layer) }
    file !~ /\.c$/ || $1 !~ /[0-9#]/ || $2 + 0 == 0 || seen[file, $2]++ { next }
    { all[layer]++; all["total"]++ }
    $1 !~ /#/ { ran[layer]++; ran["total"]++; next }
    { sub(/^[^:]*: */, ""); print file ":" $0 >missed }
    END {
        row("supervisor"); row("teardown"); row("bridge"); row("helper"); row("total")
        print "The lines that never ran are in " missed
    }' "$build/annotated.txt"
