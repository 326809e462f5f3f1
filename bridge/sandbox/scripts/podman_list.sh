# Lists what the Podman program $0 has, with the value of each container's label $1.
# shellcheck shell=sh

label="{{index .Labels \"$1\"}}"
"$0" info --format 'storage {{.Store.GraphRoot}}' &&
    "$0" ps -a --no-trunc --format "container {{.ID}} {{.Names}} $label" &&
    "$0" network ls --format "network {{.ID}} {{.Name}}" &&
    "$0" volume ls --format "volume {{.Name}} {{.Name}}"
