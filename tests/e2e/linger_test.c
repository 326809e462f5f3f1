/* The wait for what is still finishing when the command has exited. */
#include "tests/support/batch.h"
#include "tests/support/harness.h"

#define RUN "custody run --receipt r.json "
#define STRICT RUN "--fail-on-leak "
#define LATE_READER "seq 2000 > >(sleep 0.5; cat >out)"
#define IS_WHOLE "seq 2000 | cmp - out"

/* Reads a line every 50 ms, so it has minutes of work left. */
#define PLODDER "seq 5000 > >(mark a sh -c 'while read -r line; do sleep 0.05; done'); await a"

/* With this bound, a wait that should not happen runs into the test's deadline. */
#define PATIENT "--linger 10m "

E2E_BOTH(linger, a_compressor_finishes_its_file)
{
    for (int round = 0; round < 5; round++) {
        struct outcome run = ok(STRICT "-- bash -c 'seq 200000 > >(gzip >out.gz)'");
        cr_assert_str_empty(run.err);
        ok("seq 200000 | cmp - <(gzip -d <out.gz)");
    }
}

E2E_BOTH(linger, a_reader_that_starts_late_is_waited_for)
{
    ok(STRICT "-- bash -c 'seq 2000 > >(sleep 1; cat >out)' && " IS_WHOLE);
    assert_json("r.json", ".usage.wall_ms < 900");
}

E2E(linger, a_log_reaches_a_reader_that_starts_late)
{
    write_file("job", "exec > >(tee log) 2>&1; seq 18000\n");
    ok("seq 18000 >all");
    ok("custody run -- bash job | { sleep 0.5; cat; } >out && cmp all out && cmp all log");
    ok(STRICT "-- bash job | { sleep 0.5; cat; } >out && cmp all out && cmp all log");
}

E2E(linger, the_tracker_of_a_python_pool_is_no_leak)
{
    write_file("pool.py", "import multiprocessing\n"
                          "if __name__ == '__main__':\n"
                          "    pool = multiprocessing.get_context('spawn').Pool(2)\n"
                          "    pool.map(abs, [1, 2]); pool.close(); pool.join()\n");
    for (int round = 0; round < 2; round++)
        cr_assert_str_empty(ok(STRICT "-- python3 pool.py").err);
}

E2E(linger, a_reader_that_is_cut_off_is_named_and_fails_the_run)
{
    write_file("job", PLODDER "\n");
    struct outcome run = exits(124, RUN "--linger 400ms -- bash job");
    assert_has(run.err, text("sh (pid %s)", output("cat a")));
    assert_dead("a");
    assert_json("r.json", ".release.verified");
}

E2E(linger, a_cut_off_does_not_hide_the_commands_own_failure)
{
    write_file("job", PLODDER "; exit 3\n");
    assert_has(exits(3, RUN "--linger 200ms -- bash job").err, "sh (pid ");
    assert_dead("a");
}

E2E(linger, zero_ends_everything_at_once)
{
    write_file("job", "seq 2000 > >(mark a sh -c 'sleep 4; cat >out'); await a\n");
    ok(RUN "--linger 0 -- bash job && test ! -e out");
    assert_dead("a");
    exits(121, STRICT "--linger 0 -- bash job");
}

E2E_BOTH(linger, an_idle_daemon_is_a_leak_and_is_not_waited_for)
{
    exits(121, STRICT PATIENT "-- sh -c 'setsid mark a & await a'");
    assert_dead("a");
}

E2E(linger, a_daemon_that_inherits_an_ended_input_is_not_waited_for)
{
    ok("echo unread | " RUN PATIENT "-- bash -c 'mark a <&0 & await a'");
    assert_dead("a");
    ok(RUN "-- bash -c 'echo read | { read -r; mark b <&0 & await b; }'");
    assert_dead("b");
}

static void assert_ordinary_leak(const char *daemon)
{
    write_file("job", text("rm -f a; mark a sh -c '%s' & await a\n", daemon));
    ok(RUN "--linger 300ms -- sh job >/dev/null");
    assert_dead("a");
    exits(121, STRICT "--linger 300ms -- sh job >/dev/null");
}

E2E(linger, a_logging_daemon_is_an_ordinary_leak)
{
    assert_ordinary_leak("while echo tick; do sleep 0.01; done");
    assert_ordinary_leak("while echo tick; do sleep 0.01; done | tee log");
}

E2E(linger, a_spinning_daemon_is_an_ordinary_leak)
{
    assert_ordinary_leak("while :; do :; done");
}

E2E(linger, a_signal_ends_the_wait)
{
    write_file("job", PLODDER "; echo $$\n");
    struct job *job = start("exec " RUN PATIENT "-- bash job");
    wait_until("test ! -e /proc/%s", job_first_line(job));
    assert_alive("a");
    job_signal(job, SIGTERM);
    cr_assert_neq(job_wait(job).status, 0);
    assert_dead("a");
}

E2E(linger, what_a_helper_leaves_finishing_is_waited_for)
{
    write_file("job", "echo {}; cat; " LATE_READER "\n");
    struct job *job = start("exec custody helper --fail-on-leak -- bash job");
    job_first_line(job);
    job_close_input(job);
    job_exits(job, 0);
    ok(IS_WHOLE);
}

E2E(linger, what_an_exec_leaves_finishing_still_has_the_helper)
{
    write_file("job", "seq 2000 > >(sleep 0.5; flock --nonblock a true || cat >out)\n");
    ok("custody helper --fail-on-leak --exec 'bash job' -- mark a fake-helper --say {}");
    ok(IS_WHOLE);
    assert_dead("a");
}

E2E(linger, a_reader_of_an_exec_that_is_cut_off_fails_the_run)
{
    write_file("job", PLODDER "\n");
    assert_has(
        exits(124, "custody helper --linger 300ms --exec 'bash job' -- fake-helper --say {}").err,
        "sh (pid ");
    assert_dead("a");
}

E2E(linger, what_a_trial_leaves_finishing_is_waited_for)
{
    write_file("t", "bash -c '" LATE_READER "'\n");
    ok(BATCH "t && " IS_WHOLE);
    assert_results("map(.exit_status) == [0] and all(.leaks == {})");
}

E2E(linger, a_trial_that_is_cut_off_fails)
{
    write_file("job", PLODDER "\n");
    write_file("t", "bash job\n");
    exits(1, BATCH "--linger 300ms t");
    assert_results("map(.exit_status) == [124]");
    assert_dead("a");
}
