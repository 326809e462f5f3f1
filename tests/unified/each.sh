#!/bin/sh
# shellcheck shell=dash
# Runs each check of /checks.sh that /pattern matches, in a new folder.
passed=0 failed=0
checks=$(sed -n 's/^check_\(.*\)() {$/\1/p' /checks.sh | grep -E "$(cat /pattern)")
for check in $checks; do
    mkdir -m 777 "/tmp/$check"
    cd "/tmp/$check" || break
    if timeout -s KILL 300 sh -eux /checks.sh "$check" >/tmp/log 2>&1 </dev/null; then
        passed=$((passed + 1))
        echo "ok    $check"
    else
        failed=$((failed + 1))
        echo "FAIL  $check"
        tail -n 25 /tmp/log
        cat r.json 2>/dev/null
    fi
done
echo "$passed passed, $failed failed"
