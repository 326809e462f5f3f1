# Undoes shell_escape() on each argument, and executes them. The x protects final line ends.
# Sent as one line.
# shellcheck shell=sh

for word; do
    shift
    word=$(printf '%bx' "$word")
    set -- "$@" "${word%x}"
done
exec "$@"
