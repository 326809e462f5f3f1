# Evaluates $1, which restores the state. Then runs $_custody_text, and saves the state afterwards
# or when the text exits. The flags are set in the text's own first line, so that nothing else is
# traced. Being one line, this is read before any alias is defined, and leaves the text its own line
# numbers.
# Sent as one line.
# shellcheck shell=sh disable=SC2034,SC2154

eval "$1"
unset _custody_directory; _custody_before=$(_custody_state)
trap '{ \_custody_save; } 2>/dev/null' EXIT
set --; eval "${_custody_flags:+\\set -$_custody_flags; }$_custody_text"
{ _custody_save; } 2>/dev/null
exit "$_custody_status"
