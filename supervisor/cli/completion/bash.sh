# Completion for bash, from `custody completion bash`.
#
# An offer is a kind (words, files, folders, runs, command), and for the first, the words.
# _custody_describe sets the offer for each of a command's `options` (empty for a flag), for each
# of its `operands`, and for the `rest` of them.
# shellcheck shell=bash

# Bash also splits at = and :. This sets `words` to what custody would get, up to the cursor, and
# `starts` to where in COMP_WORDS each begins.
_custody_split() {
    local line=${COMP_LINE:-${COMP_WORDS[*]}} i
    line=${line:0:${COMP_POINT:-${#line}}}
    for ((i = 0; i <= COMP_CWORD; i++)); do
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
            words+=('')
            starts+=("$i")
        fi
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#COMP_WORDS[i]}}
        line=${line:${#COMP_WORDS[i]}}
    done
}

# _custody_offer OFFER BEGINNING
_custody_offer() {
    local choices='' run _
    case $1 in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words*) choices=${1#words} ;;
    runs)
        while read -r run _; do
            [[ $run == RUN ]] || choices+=" $run"
        done < <("${words[0]/#\~\//$HOME/}" ps 2>/dev/null)
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
}

# Completes the command line that begins at words[$1]. Its own completion needs bash-completion.
_custody_offer_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "${starts[$1]}"
    elif (($1 == ${#words[@]} - 1)); then
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
    else
        compopt -o default
    fi
}

_custody_offer_in_command() {
    local -A options=()
    local -a operands=()
    local rest='' count=0 ended='' last=$((${#words[@]} - 1)) word i
    _custody_describe "${words[1]}"
    for ((i = 2; i <= last; i++)); do
        word=${words[i]}
        if [[ $ended || $word != -* ]]; then
            if [[ ${operands[count]-$rest} == command ]]; then
                _custody_offer_command "$i"
                return
            fi
            ((i < last)) || _custody_offer "${operands[count]-$rest}" "$word"
            count=$((count + 1))
        elif ((i == last)) && [[ $word == *=* ]]; then
            _custody_offer "${options[${word%%=*}]-}" "${word#*=}"
        elif ((i == last)); then
            _custody_offer "words ${!options[*]}" "$word"
        elif [[ $word == -- ]]; then
            ended=yes
        elif [[ ${options[$word]-} ]] && ((++i == last)); then
            _custody_offer "${options[$word]}" "${words[i]}"
        fi
    done
}

_custody() {
    local -a words=() starts=()
    local IFS=$' \t\n'
    COMPREPLY=()
    _custody_split
    case ${#words[@]}:${words[1]-} in
    2:-*) _custody_offer 'words --help --version' "${words[1]}" ;;
    2:* | 3:help) _custody_offer "words $(_custody_commands)" "${words[-1]}" ;;
    *) _custody_offer_in_command ;;
    esac
}
