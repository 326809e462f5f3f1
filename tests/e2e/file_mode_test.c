/* --file-mode: who may read receipts, logs and results. */
#include "tests/support/harness.h"

#define BATCH "custody batch --retries 1 --keep-going "

/* Each type and mode that occurs in the folder. */
static const char *modes_in(const char *folder)
{
    return output("find %s -printf '%%y%%m\\n' | sort -u | paste -sd ' '", folder);
}

E2E(file_mode, it_covers_the_receipt_and_the_log_whatever_the_umask)
{
    const char *helper = "--receipt r.json --log log --exec true -- sh -c 'echo {}; cat'";
    ok("umask 077 && custody helper --file-mode 0644 %s", helper);
    cr_assert_str_eq(modes_in("r.json log"), "f644");
    ok("umask 0 && custody helper %s", helper);
    cr_assert_str_eq(modes_in("r.json log"), "f600");
}

E2E(file_mode, a_sweep_uses_it_and_the_journal_does_not)
{
    struct job *job = start("exec custody run --file-mode 644 --receipt r.json -- mark a");
    wait_alive("a");
    orphan_run(job, "a");
    cr_assert_str_eq(modes_in("\"$CUSTODY_STATE_DIR\" -type f"), "f600");
    ok("custody sweep");
    cr_assert_str_eq(modes_in("r.json"), "f644");
}

E2E(file_mode, it_covers_all_that_a_batch_makes)
{
    write_file("list", "echo out; echo err >&2; false\n");
    exits(1, "umask 077 && mkdir mine && " BATCH "--file-mode 640 --out mine/new/out list");
    ok("cd mine/new/out && ls attempts.jsonl batch.json machine.json logs/*.stdout logs/*.stderr");
    cr_assert_str_eq(modes_in("mine/new"), "d750 f640");
    cr_assert_str_eq(modes_in("mine -prune"), "d700");

    exits(1, "umask 0 && " BATCH "--out private list");
    cr_assert_str_eq(modes_in("private"), "d700 f600");
    ok("jq -es '.[0].digest == .[1].digest' private/results.jsonl mine/new/out/results.jsonl");
}

E2E(file_mode, the_command_keeps_its_umask)
{
    write_file("list", "umask >mask\n");
    ok("umask 027 && custody batch --file-mode 644 --out out list");
    cr_assert_str_eq(read_file("mask"), "0027\n");
}

E2E(file_mode, a_bad_mode_is_refused)
{
    /* 420 is 0644 in decimal, as a library would send that number. */
    static const char *const modes[] = {"420", "755", "4644", "044", "648", "a+r", "+644"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        assert_has(exits(125, "custody run --file-mode %s -- true", modes[i]).err,
                   "--file-mode needs an octal mode");
}
