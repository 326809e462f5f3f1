/* --cleanup: the user's own step of the release. */
#include "tests/support/modes.h"

#define RUN "custody run --receipt r.json "

E2E_BOTH(cleanup, it_runs_once_after_the_tree_is_gone)
{
    exits(3,
          RUN "--cleanup 'flock --nonblock a echo ran >>log' -- sh -c 'mark a & await a; exit 3'");
    cr_assert_str_eq(read_file("log"), "ran\n");
    assert_json("r.json", ".release.verified");
}

E2E(cleanup, it_runs_under_sh_eu)
{
    exits(123, RUN "--cleanup 'false; true' -- true");
    exits(123, RUN "--cleanup 'echo $NEVER_SET' -- true");
    assert_json("r.json", ".release.verified == false");
}

E2E(cleanup, it_does_not_print_on_the_commands_stdout)
{
    cr_assert_str_eq(ok(RUN "--cleanup 'echo cleaning' -- echo result").out, "result\n");
}

E2E(cleanup, what_it_starts_does_not_outlive_the_run)
{
    ok(RUN "--cleanup 'setsid mark a & await a' -- true");
    assert_dead("a");
}

E2E(cleanup, a_signal_does_not_abandon_it)
{
    struct job *job = start("exec " RUN "--cleanup 'mark a await go; touch finished' -- true");
    wait_alive("a");
    job_signal(job, SIGTERM);
    ok("touch go");
    job_wait(job);
    ok("test -e finished");
    assert_json("r.json", ".release.verified");
}

E2E(cleanup, only_an_explicit_sweep_replays_it_and_in_the_recorded_directory)
{
    exits(123, RUN "--cleanup 'echo try >>log; test -e mended' -- true");
    ok("touch mended; custody run -- true; custody ps; custody doctor; custody sweep --dry-run; :");
    cr_assert_str_eq(read_file("log"), "try\n");
    ok("cd / && custody sweep");
    cr_assert_str_eq(read_file("log"), "try\ntry\n");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

E2E(cleanup, it_has_a_deadline)
{
    exits(123, RUN "--cleanup-timeout 1s --cleanup 'stubborn mark a' -- true");
    assert_dead("a");
}

E2E(cleanup, one_that_fails_does_not_skip_the_next)
{
    exits(123, RUN "--cleanup 'echo 1 >>log; false' --cleanup 'echo 2 >>log' -- true");
    cr_assert_str_eq(read_file("log"), "1\n2\n");
}

E2E(cleanup, a_sweep_waits_for_a_step_that_outlived_custody)
{
    struct job *job = start("exec " RUN "--cleanup-timeout 1h "
                            "--cleanup 'test -e a || exec mark a' -- true");
    struct process step = process_open(wait_alive("a"));
    kill_both(job);
    exits(124, "timeout 0.5 custody sweep");
    process_signal(step, SIGKILL);
    ok("custody sweep");
    assert_json("r.json", ".release.verified");
}
