/* custody batch: --setup, --prepare, and the order of the runs. */
#include "tests/support/batch.h"
#include "tests/support/docker.h"
#include "tests/support/pty.h"

#define TWO_TRIALS "echo a$CUSTODY_REPEAT >>order\necho b$CUSTODY_REPEAT >>order\n"

E2E(batch_hooks, setup_comes_once_prepare_each_time_and_repeats_in_rounds)
{
    write_file("t", TWO_TRIALS);
    ok(BATCH "--warmup 1 --repeat 3 --setup 'echo S$CUSTODY_TRIAL >>order' "
             "--prepare 'echo P$CUSTODY_REPEAT >>order' t");
    cr_assert_str_eq(output("xargs <order"),
                     "S1 P0 a0 P1 a1 S2 P0 b0 P1 b1 P2 a2 P2 b2 P3 a3 P3 b3");
    assert_batch_left_nothing();
}

E2E(batch_hooks, a_resume_sets_up_only_the_trials_that_still_run)
{
    write_file("t", TWO_TRIALS);
    ok(BATCH "--repeat 3 --setup 'echo S$CUSTODY_TRIAL >>order' t && rm order");
    ok("sed -i '4d;6d' " RESULTS);
    ok(BATCH "--resume --repeat 3 --setup 'echo S$CUSTODY_TRIAL >>order' t");
    cr_assert_str_eq(output("xargs <order"), "S2 b2 b3");
}

E2E(batch_hooks, other_slots_wait_for_the_setup_but_not_for_the_first_run)
{
    write_file("t", "test -e made && touch $CUSTODY_REPEAT && await 1 2 3\n");
    ok(BATCH "--jobs 3 --repeat 3 --setup 'sleep 0.2; mkdir made' t");
    assert_results("length == 3");
}

E2E(batch_hooks, rounds_start_with_another_trial_under_jobs)
{
    /* The first run holds its slot, so the other slot shows the order of the rest. */
    write_file("t", "[ $CUSTODY_REPEAT = 1 ] && await done; echo a$CUSTODY_REPEAT >>order\n"
                    "echo b$CUSTODY_REPEAT >>order; [ $CUSTODY_REPEAT != 3 ] || touch done\n");
    ok(BATCH "--jobs 2 --repeat 3 t");
    cr_assert_str_eq(output("xargs <order"), "b1 b2 a2 a3 b3 a1");
}

E2E(batch_hooks, hooks_have_the_trials_surroundings)
{
    ok("mkdir there");
    write_file("t", "{\"id\": \"x\", \"cwd\": \"there\", \"env\": {\"V\": \"v\"},"
                    " \"free_port\": \"PORT\", \"setup\": \"echo $V $CUSTODY_SLOT >set-up\","
                    " \"prepare\": \"echo $V $CUSTODY_TRIAL {PORT} >$TMPDIR/f\","
                    " \"command\": \"test \\\"$(cat $TMPDIR/f)\\\" = \\\"v x $PORT\\\"\"}\n");
    ok(BATCH "--cleanup 'echo $V $CUSTODY_TRIAL $CUSTODY_REPEAT >cleaned' t");
    cr_assert_str_eq(output("cat there/set-up cleaned"), "v 0\nv x 1");
}

E2E(batch_hooks, prepare_comes_before_a_helper_and_before_each_attempt)
{
    write_file("t", "{\"helper\": \"cat $TMPDIR/f; cat\", \"command\": \"! mkdir once\"}\n");
    ok(BATCH "--retries 1 --setup 'echo S >>order' "
             "--prepare 'echo P >>order; echo {} >$TMPDIR/f' t");
    cr_assert_str_eq(output("xargs <order"), "S P P");
}

E2E(batch_hooks, hooks_get_the_parameters)
{
    write_file("t", "true\n");
    ok(BATCH "--param 'n=a b,;' --setup 'echo S{n} >>order' --prepare 'echo \"P$n\" >>order' t");
    cr_assert_str_eq(read_file("order"), "Sa b\nPa b\nS;\nP;\n");
}

E2E(batch_hooks, prepare_runs_in_the_sandbox_and_leaves_only_files)
{
    need_engine();
    write_file("t", "{\"command\": \"test -s $TMPDIR/pid && ! kill -0 $(cat $TMPDIR/pid)\"}\n"
                    "{\"command\": \"true\", \"prepare\": \"echo oh; exit 4\"}\n");
    exits(1, BATCH "--jobs 2 --sandbox docker --image $IMAGE --setup 'touch on-the-host' "
                   "--prepare 'setsid sleep 600 & kill -0 $! && echo $! >$TMPDIR/pid' t");
    assert_results("sort_by(.id) | map(.exit_status) == [0, 4] and .[1].logs.stdout == null and "
                   "(.[1].message | contains(\"--prepare exited with status 4: oh\"))");
    ok("test -e on-the-host");
}

E2E_BOTH(batch_hooks, a_hook_is_no_part_of_the_usage)
{
    write_file("big", "import time\nheld = b'x' * (150 << 20)\n"
                      "while time.process_time() < 0.4: pass\n");
    write_file("t", "{\"command\": \"true\"}\n"
                    "{\"command\": \"true\", \"contain\": \"subreaper\"}\n"
                    "{\"command\": \"true\", \"sandbox\": \"local\"}\n");
    ok(BATCH "--jobs 3 --prepare 'python3 big' t");
    assert_results("all(.usage | .cpu_ms < 400 and .peak_memory_bytes < 150e6)");
    ok("echo true | custody batch --out p --prepare 'sleep 0.2; date +%%s%%3N >began' "
       "--cleanup 'date +%%s%%3N >ended' -");
    assert_json("p/results.jsonl", ".usage.wall_ms <= %s",
                output("echo $(($(cat ended) - $(cat began) + 1))"));
}

E2E_BOTH(batch_hooks, what_a_hook_leaves_is_gone_before_the_run)
{
    write_file("t", "for pid in $(cat pids); do test ! -e /proc/$pid || exit; done\n");
    setenv("LEAK", "setsid sleep 600 & kill -0 $! && echo $! >>pids", 1);
    ok(BATCH "--fail-on-leak --setup \"$LEAK\" --prepare \"$LEAK\" t");
    cr_assert_str_eq(output("wc -l <pids"), "2");
    assert_has(output("cat o/logs/*.prepare"), "removed 1 process");
    assert_results(".[0].leaks == {}");
}

E2E(batch_hooks, a_failed_setup_fails_every_repeat_and_no_other_trial)
{
    write_file("t", "{\"command\": \"touch ran\", \"setup\": \"echo >>tries; echo oh; exit 3\"}\n"
                    "{\"command\": \"true\"}\n");
    const char *ways[] = {"", "--jobs 3", "--warmup 2", "--warmup 1 --retries 1", "--retries 1"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        exits(1, "rm -rf o tries; " BATCH "--repeat 3 %s t", ways[i]);
        assert_results("map(select(.id == \"1\")) | (map(.repeat) | sort) == [1, 2, 3] and "
                       "all(.outcome == \"failed\" and .exit_status == 3 and "
                       "(.message | contains(\"--setup exited with status 3: oh (see logs/\")))");
        assert_results("map(select(.outcome == \"passed\")) | length == 3");
        cr_assert_str_eq(output("wc -l <tries"), i < 3 ? "1" : "2");
    }
    ok("test ! -e ran");
}

E2E(batch_hooks, a_prepare_that_hangs_fails_its_run_which_is_cleaned_up)
{
    write_file("t", "touch ran\n");
    exits(1, BATCH "--timeout 0.3s --prepare 'sleep 600' --cleanup 'touch cleaned' t");
    assert_results(".[0] | .outcome == \"failed\" and (.message | contains(\"--prepare timed\"))");
    ok("test ! -e ran && test -e cleaned");
    assert_batch_left_nothing();
}

E2E(batch_hooks, a_hooks_output_is_masked)
{
    write_file("t", "true\n");
    struct outcome batch = exits(1, BATCH "--redact-file <(echo hunter2-secret) "
                                          "--setup 'echo hunter2-secret; false' t");
    assert_has(batch.out, "status 1: [redacted]");
    cr_assert_str_eq(output("cat o/logs/*.setup"), "[redacted]");
    exits(1, "grep -r hunter2 o");
}

E2E(batch_hooks, a_hook_does_not_outlive_the_batch_and_runs_again_on_a_resume)
{
    write_file("t", "true\n");
    const int signals[] = {SIGTERM, SIGKILL};
    const char *names[] = {"a", "b"};
    for (size_t i = 0; i < 2; i++) {
        setenv("NAME", names[i], 1);
        struct job *batch = start("exec " BATCH "--resume --setup 'test -e go || mark $NAME' t");
        wait_alive(names[i]);
        kill(batch->pid, signals[i]);
        job_wait(batch);
        wait_dead(names[i]);
    }
    ok("test ! -s " RESULTS " && touch go && " BATCH
       "--resume --setup 'test -e go || mark $NAME' t");
    assert_results("map(.outcome) == [\"passed\"]");
    assert_batch_left_nothing();
}

E2E(batch_hooks, a_hook_whose_keeper_is_killed_runs_again)
{
    write_file("t", "true\n");
    ok(BATCH "--setup 'if mkdir once; then mark a & await a; kill -9 $PPID; wait; fi' t");
    assert_dead("a");
    assert_batch_left_nothing();
}

E2E(batch_hooks, the_progress_line_names_a_setup_and_masks_secrets)
{
    write_file("t",
               "{\"command\": \": hunter2-secret\", \"env\": {\"MY_TOKEN\": \"hunter2-secret\"},"
               " \"setup\": \"await go\"}\n{\"id\": \"two\", \"command\": \"await end\"}\n");
    pty_open();
    pty_enter("TERM=xterm " BATCH "--jobs 2 t");
    pty_expect("running : [redacted] (setup), two");
    ok("touch go end");
    pty_prompt(0);
}

E2E(batch_hooks, an_errors_words_do_not_stop_the_batch)
{
    write_file("t",
               "{\"command\": \"true\", \"cwd\": \"/No space left on device\"}\n"
               "{\"command\": \"true\", \"prepare\": \"echo No space left on device; exit 125\"}\n"
               "{\"command\": \"true\"}\n");
    exits(1, BATCH "t");
    assert_results("map(.outcome) == [\"failed\", \"failed\", \"passed\"]");
}

E2E(batch_hooks, a_helpers_start_is_no_part_of_the_wall_time)
{
    write_file("t", "true\n");
    ok(BATCH "--helper 'sleep 0.2; date +%%s%%3N >began; echo {}; cat' "
             "--cleanup 'date +%%s%%3N >ended' t");
    assert_json(RESULTS, ".usage.wall_ms <= %s",
                output("echo $(($(cat ended) - $(cat began) + 1))"));
}

E2E(batch_hooks, hooks_and_cleanup_have_values_filled_in)
{
    write_file("t", "true\n");
    ok(BATCH "--param 'n=a b;' --prepare 'echo \"P{n}\" >>order' --cleanup 'echo C{n} >>order' t");
    cr_assert_str_eq(read_file("order"), "Pa b;\nCa b;\n");
}
