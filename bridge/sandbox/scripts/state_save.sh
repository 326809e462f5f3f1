# Defines _custody_save, which writes the state to $_custody_file, once, and keeps $? in
# $_custody_status. Other commands may be running. So one that changed nothing writes nothing, and
# the file is replaced whole wherever there is an mv.
# shellcheck shell=sh disable=SC2015,SC2016,SC2154,SC3067

# Other users of the sandbox may be able to make files in the same folder.
_custody_owns() { [ -O "$_custody_file" ] && [ ! -h "$_custody_file" ]; }

# Nearly any script sets a variable, so that alone does not undo what another command has saved
# meanwhile. The file first unsets all that was ever exported, or the sandbox's values would return.
_custody_write() {
    _custody_before=${_custody_before%%'
: _custody_end'*}
    _custody_owns && IFS='=' read -r _custody_name _custody_latest <"$_custody_file"
    [ "$_custody_latest" = "$_custody_version" ] || case $_custody_after in "$_custody_changed$_custody_before
: _custody_end"*) return;; esac
    umask 077; set -f; IFS='
'
    for _custody_name in $_custody_before; do
        case $_custody_name in 'export '*|'declare -x '*) ;; *) continue;; esac
        _custody_name=${_custody_name%%=*}; _custody_name=${_custody_name##* }
        case $_custody_name in ''|OPTIND|_custody_*|[0-9]*|*[!ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_]*) continue;; esac
        case "$_custody_exported " in *" $_custody_name "*) continue;; esac
        _custody_exported="$_custody_exported $_custody_name"
    done
    set -C -- "_custody_version=$((${_custody_latest:-0} + 1))" "_custody_exported='$_custody_exported'" "unset $_custody_exported" "$_custody_after"
    _custody_new=$_custody_file.$$
    command printf '%s\n' "$@" >"$_custody_new" && command -p mv -f "$_custody_new" "$_custody_file" && return
    _custody_owns && set +C
    command printf '%s\n' "$@" >"$_custody_file"
    _custody_file=$_custody_new; _custody_owns && : >|"$_custody_new"
}

# The options that would disturb this are kept apart, in $_custody_flags.
_custody_save() {
    set -- "$?" "$-"; set +aeuvx; _custody_status=$1
    [ -z "${_custody_after+saved}" ] || return 0
    _custody_flags=
    for _custody_name in a e u v x; do
        case $2 in *"$_custody_name"*) _custody_flags=$_custody_flags$_custody_name;; esac
    done
    _custody_after=$(_custody_state)
    [ "$_custody_changed$_custody_before" = "$_custody_after" ] || (_custody_write)
}
