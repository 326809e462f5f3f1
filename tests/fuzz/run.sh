#!/bin/sh
# run.sh FOLDER TARGET SEED-FLAG LENGTH-FLAG: runs one fuzzer, which says one line unless it fails.
set -eu

folder=$1 target=$2 seed=$3 length=$4
here=$(dirname "$0")
corpus=$folder/corpus/$target
log=$folder/$target.log

# A counted run does not depend on what earlier ones learned.
case $length in -runs=*)
    corpus=$corpus-counted
    rm -rf "$corpus"
    ;;
esac
mkdir -p "$corpus" "$folder/findings"

if "$folder/$target" "$seed" "$length" -max_len=2048 -timeout=25 -malloc_limit_mb=256 -reload=0 \
    -dict="$here/words.dict" -artifact_prefix="$folder/findings/$target-" \
    "$corpus" "$here/seeds/$target" >"$log" 2>&1; then
    echo "fuzz $target: $(grep '^Done' "$log"), $(grep DONE "$log" | grep -o 'cov: [0-9]*')"
else
    grep -av '^#[0-9]' "$log" >&2
    exit 1
fi
