# Completion for fish, from `custody completion fish`.

# "COMMAND --OPTION" for each option that takes the next word, and "COMMAND N" where operand N
# begins a command line.
set -g __custody_takes_word
set -g __custody_takes_line

# If the cursor is after `custody NAME`, prints "open" or "ended" for its options, then its operands.
function __custody_read --argument-names name
    set -l words (commandline -opc)
    test "$words[2]" = $name; or return
    set -e words[1..2]
    set -l state open
    set -l operands
    while set -q words[1]
        if test $state = ended; or not string match -q -- '-*' $words[1]
            set -a operands $words[1]
            contains -- "$name "(count $operands) $__custody_takes_line; and set state ended
        else if test "$words[1]" = --
            set state ended
        else if contains -- "$name $words[1]" $__custody_takes_word
            set -e words[1]
        end
        set -e words[1]
    end
    printf '%s\n' $state $operands
end

function __custody_wants_name
    set -l words (commandline -opc)
    test (count $words) = 1; or test "$words[2..-1]" = help
end

function __custody_wants_option --argument-names name
    set -l read (__custody_read $name)
    test "$read[1]" = open
end

# Compares the number of the operand under the cursor: __custody_wants_operand stop -eq 1
function __custody_wants_operand --argument-names name comparison number
    test (count (__custody_read $name)) $comparison $number
end

function __custody_runs
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~/' $HOME/ -- $program)
    command -q $program; and $program ps 2>/dev/null | string replace -rf '^(?!RUN )(\S+) +(\S+).*' '$1\t$2'
end

function __custody_command_line --argument-names name number
    set -l read (__custody_read $name)
    set -e read[1..$number]
    complete --do-complete (string join -- ' ' (string escape -- $read) (commandline -ct) | string collect --allow-empty)
end

complete -c custody -f
complete -c custody -n __custody_wants_name -l help -d 'list the commands'
complete -c custody -n __custody_wants_name -l version -d 'print the version'
