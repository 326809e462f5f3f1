# Arguments: SECONDS_TO_BE_REACHED SECONDS_BETWEEN_CHECKS
# A pod's first process. It waits for pod_enter.sh to say how the pod is to last. Given a pid, it
# becomes custody, on that process's stream. Given "renewed", it lasts while that file keeps coming
# back. Otherwise it ends with the line.
# shellcheck shell=sh disable=SC2094

mkfifo -m 600 /.custody/line 2>/dev/null
(
    trap 'kill -9 $!; wait; exit' TERM
    sleep "$1" &
    wait
    echo >/.custody/line
) &
exec 3</.custody/line
kill $!
wait
read -r _custody_way <&3
exec 3<&-
case $_custody_way in
[0-9]*)
    set -- "/proc/$_custody_way/fd"
    exec <"$1/0" >"$1/1" 2>"$1/4"
    echo >/.custody/taken
    exec /.custody/custody inside with /tmp
    ;;
renewed)
    while rm /.custody/renewed; do
        until sleep "$2" & wait $!; do :; done
    done
    ;;
esac
