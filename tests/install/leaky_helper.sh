#!/bin/sh
# A helper that leaves a daemon behind. The daemon holds a lock on $1 for as long as it lives.
exec 9>"$1"
flock 9
setsid sleep 600 </dev/null >/dev/null 2>&1 &
echo '{"url": "ready"}'
exec cat >/dev/null
