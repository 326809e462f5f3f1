# Runs $_custody_text, and saves its directory and variables in $_custody_file when it exits.
# Other commands may be running. So one that changed nothing writes nothing, and the file is
# replaced whole wherever there is an mv.
# shellcheck shell=sh disable=SC2015,SC2016,SC2154

_custody_state() { export _custody_directory="$PWD"; export -p; }

# A variable that was unset has to be named, or the sandbox's value would come back. A line of a
# value can only add a name that is unset anyway.
_custody_write() {
    umask 077; IFS='
'; _custody_names=
    for _custody_name in $_custody_before $_custody_unset; do
        _custody_name=${_custody_name%%=*}; _custody_name=${_custody_name#export }
        case $_custody_name in ''|_custody_*|[0-9]*|*[!ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_]*) continue;; esac
        eval "[ \"\${$_custody_name+set}\" ]" ||
            _custody_names="$_custody_names$_custody_name$IFS"
    done
    set -- "_custody_unset='$_custody_names'" 'unset $_custody_unset' "$_custody_after"
    printf '%s\n' "$@" >|"$_custody_file.$$" &&
        command -p mv -f "$_custody_file.$$" "$_custody_file" ||
        { printf '%s\n' "$@" >|"$_custody_file"; : >|"$_custody_file.$$"; }
}

_custody_save() {
    _custody_status=$?; set -f +aeux
    _custody_after=$(unset _custody_status; _custody_state)
    [ "$_custody_changed$_custody_before" = "$_custody_after" ] || (_custody_write)
    exit "$_custody_status"
} 2>/dev/null

unset _custody_directory; _custody_before=$(_custody_state)
trap _custody_save EXIT
set --; eval "$_custody_text"
