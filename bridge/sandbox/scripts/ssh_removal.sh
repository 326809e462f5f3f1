# Defines `remove`, which ends the sandbox's processes and deletes its folder.
# begin() in ../ssh/scripts.c sets the variables.
# shellcheck shell=sh disable=SC2154

# Once something has removed the folder, custody must answer, and no longer list the run.
unlisted() {
    [ -z "$its_run" ] || {
        runs=$("$custody" ps --json) && case $runs in *"$its_run"*) false;; esac
    }
}

released() {
    grep -q '"verified": *true' "$folder/receipt" || { [ ! -e "$folder/run" ] && unlisted; }
}

erase() { rm -rf "$folder" || { chmod -R u+rwX "$folder"; rm -rf "$folder"; }; }

# While `run` is in the folder, custody has yet to verify its release. So the folder goes last.
remove() {
    true >"$folder/ending"
    read -r run <"$folder/run" || run=$its_run
    released || "$custody" stop --timeout 20s "$run"
    released || "$custody" sweep "$run"
    { [ -e "$folder/run" ] && released; } || left=$(send_all 9) || left=${left:-unknown}
    kill_anchor && [ -z "$left" ] && released && rm -f "$folder/run" && erase
}
