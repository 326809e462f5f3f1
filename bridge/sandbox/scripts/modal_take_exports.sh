# Sets the variables, which come escaped as the first line of stdin.
# Sent as one line.
# shellcheck shell=sh

eval "$(IFS= read -r line; printf %b "$line")"
