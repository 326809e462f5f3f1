#!/bin/bash
# needs.sh E2E FILTER: prints the make targets that install the third-party programs used by the
# tests that match. It goes by the calls in the source files of their suites.
set -euo pipefail
program=$1 filter=$2

# The list has a line "suite: 3 tests", and then a line for each test that ends with its name.
matching_suites() {
    "$program" --list | while read -r first second _; do
        # shellcheck disable=SC2053 # the filter is a pattern, with the syntax that bash has too
        if [[ $first == *: ]]; then
            suite=${first%:}
        elif [[ $suite/$second == $filter ]]; then
            echo "$suite"
        fi
    done | uniq | paste -sd '|'
}

suites=$(matching_suites)
[ -n "$suites" ] || exit 0
mapfile -t sources < <(grep -lE "^ *[A-Z][A-Z0-9_]*\(([A-Z_]+, )?($suites)," tests/e2e/*.c)

uses() {
    grep -qE "$1" /dev/null "${sources[@]}"
}

if uses 'need_plugin\(|support/agentenv\.h|"tools/python'; then echo test-docker-clients; fi
if uses 'support/agentenv\.h'; then echo test-agentenv; fi
if uses 'need_apptainer\('; then echo test-apptainer; fi
sed -nE 's/.*need_sdk\("([a-z]+)"\).*/test-sdk-\1/p' /dev/null "${sources[@]}" | sort -u
