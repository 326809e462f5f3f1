# Loads the state that the last command saved. `command` keeps a line that the shell cannot read
# back from ending it.
# shellcheck shell=sh disable=SC2034,SC2154

_custody_flags=
_custody_owns && command . "$_custody_file" 2>/dev/null
