# Enters the directory that the last command ended in. If that fails the command is not run, since
# what was meant for one directory could do harm in another.
# shellcheck shell=sh disable=SC2034,SC2154

_custody_previous=$OLDPWD
[ -z "$_custody_directory" ] || command cd "$_custody_directory" 2>/dev/null || {
    command printf 'custody: cannot enter the directory %s; the next command starts in %s\n' "$_custody_directory" "$PWD" >&2
    _custody_text='exit 125' _custody_changed=1
}
[ -z "$_custody_previous" ] || OLDPWD=$_custody_previous
