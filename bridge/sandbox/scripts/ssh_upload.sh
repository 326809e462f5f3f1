# Writes stdin to the file $inside, and keeps it only if it is whole and runs on this machine.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2015,SC2046,SC2154

cat >"$inside" && [ $(wc -c <"$inside") = "$size" ] && chmod 500 "$inside" && "$inside" --version ||
    { rm -f "$inside"; exit 1; }
