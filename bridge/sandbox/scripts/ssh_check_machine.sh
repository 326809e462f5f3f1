# Exits unless this is the sandbox's machine, and sets $restarted if that has booted since.
# It follows ssh_identify.sh.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2015,SC2034,SC2086,SC2154

restarted=
if [ "$boot" != "$its_boot" ]; then
    case $machine in ' '*) [ -z "$its_boot" ] || machine=;; esac
    [ "$machine" = "$its_machine" ] && [ "$kernel" != "${its_boot%% *}" ] ||
        { echo 'another machine or account answers there now'; exit $stranger; }
    restarted=1 its_run=
fi
