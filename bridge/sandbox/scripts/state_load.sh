# Loads the variables that the last command saved in the file $1. `command` keeps a line that the
# shell cannot read back from ending it.
# shellcheck shell=sh disable=SC2154,SC2164

[ -r "$1" ] && command . "$1" 2>/dev/null
_custody_previous=$OLDPWD; cd "$_custody_start" 2>/dev/null
