# Stops the instance $1 with the program $0, and removes its logs. A start that failed leaves logs
# too, and no listing to name them.
# shellcheck shell=sh

"$0" --silent instance stop --force "$1"
for base in "${APPTAINER_CONFIGDIR:-$HOME/.apptainer}" "${SINGULARITY_CONFIGDIR:-$HOME/.singularity}"; do
    rm -f "$base"/instances/logs/*/*/"$1".out "$base"/instances/logs/*/*/"$1".err
done
