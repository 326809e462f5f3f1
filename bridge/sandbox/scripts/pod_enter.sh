# Arguments: SIZE ARCHITECTURE VERSION
# Reads custody-static from stdin, and has the first process (pod_first.sh) run it on this stream.
# If it cannot run here, makes the pod last by renewals instead, and exits 100.
# shellcheck shell=sh disable=SC2094

# containerd ends stdin as soon as either output is closed.
exec 4>&2 2>&1
chmod 1777 /.custody 2>/dev/null
mkfifo -m 600 /.custody/line 2>/dev/null
mkfifo -m 600 /.custody/taken || exit
if [ "$1" -gt 0 ] && [ "$(uname -m)" = "$2" ] && head -c "$1" >/.custody/custody &&
    chmod 555 /.custody/custody && [ "$(/.custody/custody --version)" = "$3" ]; then
    # Not every runtime lets a stream be opened again.
    (: <"/proc/$$/fd/0" >"/proc/$$/fd/1" 4>"/proc/$$/fd/4") 2>/dev/null ||
        exec /.custody/custody inside with /tmp 3>/.custody/line
    # In a subshell, since the first process may open this one's stdout before echo has returned.
    (echo $$ >/.custody/line)
    read -r _ </.custody/taken
    # A command could open these through /proc. But the stream lasts only as long as this process.
    exec </dev/null >/dev/null 2>&1 4>&-
    while :; do read -r _ </.custody/taken || [ -p /.custody/taken ] || exit; done
fi
: >/.custody/renewed
echo renewed >/.custody/line
exit 100
