# Defines _custody_state, which prints the shell's state as a script that restores it, but for what
# the shell sets by itself. It is only run in a subshell. The directory and the exported variables
# come first, up to the line ": _custody_end".
# shellcheck shell=sh disable=SC2016,SC2034

_custody_exports() {
    export _custody_directory="$PWD"; unset _ PWD SHLVL
    export -p; command echo ': _custody_end'
}

# Not every bash has compgen, so the variables are listed by their first letter. `declare -A` adds
# the arrays that are still empty. A function may need extglob to be read back. The aliases come
# last, so that they apply to nothing else.
if [ -n "$BASH_VERSION" ]; then
    eval 'shopt -s expand_aliases
    _custody_state() {
        _custody_exports; _custody_names=(_custody_flags)
        builtin printf -v _custody_name "\"\${!%s@}\" " {A..Z} {a..z} _
        eval "set -- $_custody_name"
        for _custody_name; do
            case $_custody_name in
            BASH_ENV) ;;
            _|_custody_*|BASH|BASH_*|BASHOPTS|BASHPID|DIRSTACK|EPOCHREALTIME|EPOCHSECONDS) continue;;
            EUID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|PPID|RANDOM|SECONDS) continue;;
            SHELLOPTS|SRANDOM|UID) continue;;
            esac
            _custody_names+=("$_custody_name")
        done
        declare -p "${_custody_names[@]}"
        for ((_custody_name = ${#DIRSTACK[@]} - 1; _custody_name > 0; _custody_name--)); do
            builtin printf "pushd -n -- %q >/dev/null\n" "${DIRSTACK[_custody_name]}"
        done
        unset BASH_ALIASES BASH_CMDS; declare -A
        builtin printf "umask "; builtin umask
        unset -f _custody_exports _custody_state _custody_owns _custody_write _custody_save
        builtin echo "shopt -s extglob"; declare -f
        set +o; builtin shopt -p; builtin alias -p
    }'
else
    _custody_state() {
        unset _custody_script _custody_file _custody_text _custody_changed
        unset _custody_before _custody_status _custody_name _custody_previous _custody_exported
        unset _custody_version EPOCHREALTIME EPOCHSECONDS FUNCNAME LINENO PPID RANDOM
        OPTIND=1; _custody_exports; set; printf 'umask '; umask; set +o
    }
fi
