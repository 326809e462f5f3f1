# Prints what custody needs to know of the machine. It follows ssh_identify.sh.
# shellcheck shell=sh disable=SC2154

[ -n "$kernel" ] || { echo 'it is not Linux with /proc'; exit 1; }
case $TMPDIR in /*) ;; *) TMPDIR=/tmp;; esac
printf '%s\n' "machine=$machine" "boot=$boot" "temporary=$TMPDIR" "architecture=$(uname -m)" \
    "files=${XDG_DATA_HOME:-$HOME/.local/share}/custody"
found=$(command -v custody) && printf 'custody=%s\n' "$found"
exit 0
