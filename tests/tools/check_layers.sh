#!/bin/sh
# Fails if an include points up the layers, if two subfolders include each other, or if the
# end-to-end tests include the product.
set -eu

status=0

# forbid FOLDER PATTERN: no file in FOLDER includes from the folders that PATTERN matches.
forbid() {
    if grep -rnE --include='*.[ch]' "^\s*#\s*include\s*[\"<]($2|\.\.)/" "$1"; then
        echo "$1/ may not include from $2, nor through .." >&2
        status=1
    fi
}

forbid supervisor 'tests'
forbid teardown 'tests|supervisor'
forbid bridge 'tests|supervisor|teardown'
forbid helper 'tests|supervisor|teardown|bridge'
for observer in tests/support tests/e2e tests/fixtures; do
    forbid "$observer" 'supervisor|teardown|bridge|helper'
done

# A subfolder is the first two components of a path. Prints one include for each direction.
grep -rE --include='*.[ch]' '^\s*#\s*include\s*"' supervisor teardown bridge helper | awk -F'"' '
    function subfolder(path, parts) {
        return split(path, parts, "/") > 2 ? parts[1] "/" parts[2] : ""
    }
    {
        sub(/:.*/, "", $1)
        from = subfolder($1)
        to = subfolder($2)
        if (from != "" && to != "" && from != to)
            example[from, to] = $1 " includes " $2
    }
    END {
        for (pair in example) {
            split(pair, ends, SUBSEP)
            if (ends[1] < ends[2] && (ends[2], ends[1]) in example) {
                printf "%s/ and %s/ may not include each other:\n", ends[1], ends[2]
                printf "  %s\n  %s\n", example[pair], example[ends[2], ends[1]]
                found = 1
            }
        }
        exit found
    }' >&2 || status=1
exit "$status"
