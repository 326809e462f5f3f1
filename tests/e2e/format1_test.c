/* What release 0.1.0 stored. That release wrote the files in tests/format1. */
#include "tests/support/harness.h"

static void copy_files(void)
{
    ok("cp -r \"$(cat '%s')\"/tests/format1/* . && chmod -R go-rwx .", built_path("source"));
}

E2E(format1, a_batch_is_reported_and_resumed)
{
    copy_files();
    assert_has(output("custody report results"), "2 passed");
    ok("cp results/results.jsonl before");
    exits(1, "custody batch --resume --repeat 3 --out results trials.txt");
    ok("head -4 results/results.jsonl | cmp - before");
    cr_assert_str_eq(output("wc -l <results/results.jsonl"), "6");
}

E2E(format1, a_journal_entry_is_swept_but_its_cleanup_waits_for_force)
{
    copy_files();
    /* The entry is made one from an earlier boot of this host, in this folder. */
    ok("mkdir -p -m 700 \"$CUSTODY_STATE_DIR\" && custody run -- sh -c "
       "'head -1 \"$CUSTODY_STATE_DIR/$CUSTODY_RUN.run\"' >here");
    ok("cd state && jq -c --slurpfile here ../here --arg folder \"$OLDPWD\" --arg user \"$(id "
       "-u)\" "
       "'if .version then . + ($here[0] | {host, machine} | del(.[] | nulls)) + {boot: \"0\"} "
       "elif .directory then .directory = $folder | .directory_owner = $user else . end' "
       "*.run >\"$CUSTODY_STATE_DIR\"/$(ls) && chmod 600 \"$CUSTODY_STATE_DIR\"/*");
    assert_has(output("custody ps"), "sleep 20");
    assert_has(exits(123, "custody sweep 2>&1").out, "--force");
    ok("test ! -e cleaned && custody sweep --force && test -e cleaned");
    assert_journal_empty();
}
