#!/bin/sh
# Fails if an include points up the layers, or if the end-to-end tests include the product.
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
exit "$status"
