#!/bin/bash
# use_library.sh EXAMPLE [PROGRAM]: builds the example with pkg-config alone, shared and static, and
# runs it. PROGRAM is for a static library that is not where it was meant to be.
set -euo pipefail
trap 'echo "$0: failed: $BASH_COMMAND" >&2' ERR

# pkg-config escapes a space for a shell to read, as in a make recipe.
build() {
    eval "cc -o $1 ${example@Q} $2"
}

example=$1
build shared "$(pkg-config --cflags --libs custody)"
build static "-static $(pkg-config --static --cflags --libs custody)"
[[ $(readelf -d shared) == *libcustody.so.1* && $(readelf -d static) != *libcustody* ]]
./shared >/dev/null
env ${2:+"CUSTODY_PROGRAM=$2"} ./static >/dev/null
