/* custody batch: its options, its results and what it shows. */
#include <string.h>

#include "tests/support/batch.h"
#include "tests/support/pty.h"

E2E(batch_options, a_result_is_a_receipt_and_more)
{
    write_file("t", "true\necho oops >&2; exit 3\nsetsid mark a & await a\n");
    struct outcome batch = exits(1, BATCH "t");
    assert_has(batch.out, "[1/3] passed 1 (");
    assert_has(batch.out, "[2/3] failed 2 (exit 3, ");
    assert_has(batch.out, "leaked process: 1)  $ setsid mark a & await a\n");
    assert_has(batch.err, "2 passed, 1 failed; results in o");
    assert_results("all(.result_version == 1 and .repeat == 1 and .attempt == 1 and "
                   ".release.verified and .tainted == false) and .[1].stderr.tail == \"oops\\n\"");
    assert_results("map(.leaks) == [{}, {}, {process: 1}]");
    assert_json("o/machine.json", ".kernel == \"%s\" and .cpus > 0", output("uname -r"));
    ok("tail -n1 " RESULTS " >held-to-the-schema.json");
    assert_dead("a");
    assert_batch_left_nothing();
}

E2E(batch_options, what_a_timeout_cut_short_is_no_leak)
{
    write_file("t", "mark a & await a; sleep 60\n");
    assert_lacks(exits(1, BATCH "--timeout 1s t").out, "leaked");
    assert_dead("a");
    assert_results(".[0] | .outcome == \"timeout\" and .leaks == {} and .message == null");
}

E2E(batch_options, fail_on_leak_and_a_missing_program_fail_a_trial)
{
    write_file("t", "{\"command\": \"mark a & await a\"}\n{\"command\": [\"no-such-program\"]}\n");
    assert_has(exits(1, BATCH "--fail-on-leak t").out, "no-such-program");
    assert_results("map([.outcome, .exit_status]) == [[\"failed\", 121], [\"failed\", 127]]");
    assert_results(".[1].message | contains(\"no-such-program\")");
}

E2E(batch_options, jobs_run_at_once_each_in_a_slot)
{
    write_file("t", "mkdir busy$CUSTODY_SLOT && touch $CUSTODY_SLOT && await 0 1 2 && "
                    "rmdir busy$CUSTODY_SLOT\n");
    ok(BATCH "--jobs 3 --repeat 12 t");
    assert_results(
        "(map(.slot) | unique) == [0, 1, 2] and (map(.repeat) | sort) == [range(1; 13)]");
}

E2E(batch_options, warm_ups_come_first_and_leave_no_result)
{
    write_file("t", "echo a$CUSTODY_REPEAT | tee -a a\necho b$CUSTODY_REPEAT >>b\n");
    ok(BATCH "--jobs 3 --warmup 2 --repeat 2 t");
    cr_assert_str_eq(output("head -qn2 a b | xargs"), "a0 a0 b0 b0");
    cr_assert_str_eq(output("sort a | xargs"), "a0 a0 a1 a2");
    cr_assert_str_eq(output("sort o/logs/* | xargs"), "a1 a2");
    assert_results("length == 4");
}

E2E(batch_options, retries_give_one_result)
{
    write_file("t", "! mkdir once\nfalse\ntrue\n");
    assert_has(exits(1, BATCH "--retries 2 t").out, "retrying 1");
    assert_results(
        "map([.outcome, .attempt]) == [[\"passed\", 2], [\"failed\", 3], [\"passed\", 1]]");
    cr_assert_str_eq(output("jq -r '\"\\(.id).\\(.attempt)\"' o/attempts.jsonl | xargs"),
                     "1.1 2.1 2.2");
}

E2E(batch_options, a_torn_attempt_does_not_spoil_the_next)
{
    ok("mkdir o && printf '{\"id' >o/attempts.jsonl");
    exits(1, "echo false | " BATCH "--retries 1 -");
    cr_assert_str_eq(output("tail -n1 o/attempts.jsonl | jq .attempt"), "1");
}

E2E(batch_options, fail_fast_interrupts_the_rest)
{
    write_file("t", "mark a\nawait a; false\ntouch ran\n");
    assert_has(exits(1, BATCH "--fail-fast --jobs 2 t").err, "2 not finished");
    assert_dead("a");
    assert_results("map(.id) == [\"2\"]");
    ok("test ! -e ran");
    assert_batch_left_nothing();
}

E2E(batch_options, pin_gives_each_slot_its_own_cores)
{
    require("test $(nproc) -ge 2", "needs two CPUs");
    write_file("t", "python3 -c 'import os; print(*os.sched_getaffinity(0), sep=\"\\n\")'\n");
    ok(BATCH "--pin --jobs 2 --repeat 2 t");
    cr_assert_str_not_empty(batch_log(0, "stdout"));
    cr_assert_str_not_empty(batch_log(1, "stdout"));
    cr_assert_str_empty(output("sort o/logs/* | uniq -d"));
    assert_has(exits(125, "custody batch --pin --jobs $(($(nproc) + 1)) t").err, "a CPU for each");
}

E2E(batch_options, shards_cover_the_file_once_counted_from_0_or_1)
{
    ok("printf 'true\\n%%.0s' {1..7} >t");
    ok("for i in 0 1 2; do custody batch --repeat 2 --shard $i/3 --out a$i t &&"
       " custody batch --repeat 2 --shard $((i + 1))/3 --out b$i t || exit; done");
    for (const char *kind = "ab"; *kind; kind++)
        cr_assert_str_eq(output("cat %c?/results.jsonl | jq -r .id | sort | tr -d '\\n'", *kind),
                         "11223344556677");
    assert_has(exits(125, "custody batch --resume --shard 2/3 --out a1 t").err, "--shard 1/3");
    ok(BATCH "--shard 9/9 t && test ! -s " RESULTS);
}

E2E(batch_options, logs_are_masked_and_capped)
{
    setenv("TOKEN", "hunter2-secret", 1);
    write_file(
        "t", "{\"id\": \"hunter2-secret\", \"command\": \"echo hunter2-secret; echo $TOKEN >&2\"}\n"
             "{\"command\": \"printf %1020s$TOKEN; seq 100000\"}\n"
             "{\"command\": \"echo from-a-pipe\"}\n");
    struct outcome batch =
        ok(BATCH "--redact-env TOKEN --redact-file <(echo from-a-pipe) --log-limit 1K t");
    assert_lacks(batch.out, "hunt");
    exits(1, "{ ls o/logs; cat o/*.json* o/logs/*; } | grep -e hunt -e from-a-pipe");
    cr_assert_str_eq(batch_log(0, "stderr"), "[redacted]\n");
    cr_assert_eq(strlen(batch_log(1, "stdout")), 1024);
    assert_results("map(.logs.truncated) == [false, true, false] and .[1].logs.stderr == null");
}

E2E(batch_options, results_are_never_overwritten)
{
    write_file("t", "echo >>runs\n");
    ok(BATCH "t && cp -r o before");
    assert_has(exits(125, BATCH "t").err, "already holds results");
    ok("diff -r o before && custody batch t && custody batch t");
    cr_assert_str_eq(output("cat batch-*/results.jsonl | wc -l; wc -l <runs"), "2\n3");
}

E2E(batch_options, two_batches_cannot_share_a_folder)
{
    write_file("t", "mark a await go\n");
    struct job *first = start("exec " BATCH "t");
    wait_alive("a");
    assert_has(exits(125, BATCH "t").err, "another batch is using o");
    assert_has(exits(125, BATCH "--resume t").err, "another batch is using o");
    ok("touch go");
    job_exits(first, 0);
    assert_results("length == 1");
}

E2E(batch_options, quiet_says_nothing_and_a_lost_reader_loses_no_result)
{
    write_file("t", "await closed\n");
    ok(BATCH "--repeat 3 t | { exec <&-; touch closed; }");
    assert_results("length == 3");
    cr_assert_str_empty(ok("custody batch --quiet t 2>&1").out);
    ok("custody batch t <&- >&- 2>&-");
    cr_assert_str_eq(output("cat batch-*/results.jsonl | jq -r .outcome | xargs"), "passed passed");
}

E2E(batch_options, the_owners_end_interrupts_it)
{
    write_file("t", "mark a\n");
    struct job *owner = start("exec cat");
    struct job *batch = start("exec " BATCH "--owner %d t", owner->pid);
    wait_alive("a");
    job_close_input(owner);
    job_exits(batch, 128 + SIGTERM);
    assert_dead("a");
}

E2E(batch_options, a_terminal_gets_a_progress_line_and_ctrl_c_stops_it)
{
    write_file("t", "true\nfalse\nmark a\n");
    pty_open();
    pty_enter("TERM=xterm " BATCH "t");
    assert_lacks(pty_expect("failed 2 (exit 1"), "passed 1 (");
    pty_expect("\r\033[K2/3: 1 passed, 1 failed; 0:00:");
    pty_expect(" left; running mark a");
    wait_alive("a");
    pty_type(CTRL_C);
    assert_has(pty_prompt(128 + SIGINT), "1 not finished");
    assert_dead("a");
    assert_results("length == 2");
}

E2E(batch_options, results_are_synced_about_once_a_second_and_the_journal_never)
{
    require("strace true", "strace cannot trace here");
    write_file("t", "true\n");
    ok("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -fyo calls -e "
       "fsync,fdatasync,syncfs " BATCH "--repeat 50 t; echo $SECONDS >seconds");
    assert_results("length == 50");
    ok("test $(grep -c results.jsonl calls) -le $(($(cat seconds) + 2))");
    assert_lacks(read_file("calls"), getenv("CUSTODY_STATE_DIR"));
    write_file("t", "true\nuntil grep -q results.jsonl later; do sleep 0.05; done\n");
    ok("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -yo later -e fdatasync custody batch t");
}
