# Defines `remove`, which ends the sandbox's processes and deletes its folder.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2034,SC2086,SC2154

# Once something has removed the folder, an installed custody must answer, and no longer list the
# run. A copy went with the folder, so then there is only the scan.
unlisted() {
    [ -z "$its_run" ] || [ -n "$is_copy" ] || {
        runs=$("$custody" ps --json) && case $runs in *"$its_run"*) false;; esac
    }
}

verified() { grep -q '"verified": *true' "$folder/receipt" && proved=1; }

released() { verified || { [ ! -e "$folder/run" ] && unlisted; }; }

erase() { rm -rf "$folder" || { chmod -R u+rwX "$folder"; rm -rf "$folder"; }; }

# A copy that a command has deleted is still running, and only needs a folder for its receipt.
stop_deleted_copy() {
    find_anchor || return
    (umask 077; mkdir "$folder")
    kill -TERM $found
    tries=0
    while find_anchor && [ $((tries += 1)) -le 20 ]; do sleep 1; done
}

# While `run` is in the folder, custody has yet to verify its release. So the folder goes last.
remove() {
    true >"$folder/ending"
    read -r run <"$folder/run" || run=$its_run
    [ -z "$is_copy" ] || [ -e "$custody" ] || stop_deleted_copy
    released || "$custody" stop --timeout 20s "$run"
    released || "$custody" sweep "$run"
    # A copy that was killed can never verify it. Unless it knows of something, the scan decides.
    [ -z "$is_copy" ] || verified || grep -q '"state": *"remaining"' "$folder/receipt" ||
        rm -f "$folder/run"
    { [ -e "$folder/run" ] && released; } || left=$(send_all 9) || left=${left:-unknown}
    kill_anchor && [ -z "$left" ] && released && rm -f "$folder/run" && erase
}
