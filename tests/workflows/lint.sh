#!/bin/sh
# Each YAML block in the "GitHub Actions" section of these pages is a whole workflow.
set -eu
recipes=$(mktemp -d)
trap 'rm -r "$recipes"' EXIT

awk -v folder="$recipes" '
    /^## / { is_github = $0 == "## GitHub Actions" }
    /^```/ { file = is_github && /yaml/ ? folder "/" substr(FILENAME, 6) "-line-" FNR ".yml" : ""; next }
    file { print >file }
' docs/benchmarks.md docs/ci.md
actionlint .github/workflows/*.yml "$recipes"/*.yml
