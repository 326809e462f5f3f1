# Runs the script $1 with the other arguments, in bash where there is one. Without --norc, bash
# reads ~/.bashrc whenever it takes its caller for sshd.
# shellcheck shell=sh

_custody_script=$1; shift
command -v bash >/dev/null && exec bash --norc -c "$_custody_script" bash "$@"
[ -x /bin/bash ] && exec /bin/bash --norc -c "$_custody_script" bash "$@"
eval "$_custody_script"
