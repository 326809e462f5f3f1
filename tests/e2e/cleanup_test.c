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

#define SECRET "sesame-77d01c3e"
#define RETRIED "--cleanup 'test -e mended; env >seen' "

E2E(cleanup, it_has_the_runs_environment_live_and_in_a_sweep)
{
    exits(123, "PROJECT=ci ODD=$'\\xff\\n=' " RUN "--env EXTRA=1 --tmpdir --cleanup 'echo $PROJECT "
               "$EXTRA ${STRAY-none} $TMPDIR >>log; printf %%s \"$ODD\" >odd; mktemp; test -e "
               "mended' -- sh -c 'echo ci 1 none $TMPDIR >expected'");
    ok("touch mended; PROJECT=dev STRAY=1 custody sweep");
    ok("cat expected expected | cmp - log && printf '\\xff\\n=' | cmp - odd");
    cr_assert_str_empty(output("ls -A \"$TMPDIR\""));
}

E2E(cleanup, secret_variables_reach_it_and_not_the_journal)
{
    exits(123, "A_TOKEN=1" SECRET " PGPASSWORD=2" SECRET " URL=pg://u:3" SECRET "@h PLAIN=four-"
               "4c1d9e COPY=x-four-4c1d9e REPO=https://5" SECRET "@h/r " RUN "--redact-env PLAIN "
               "--env apiKey=6" SECRET " --cleanup 'env >seen; false' -- true");
    cr_assert_str_eq(output("grep -c -e sesame -e 4c1d9e seen"), "7");
    exits(1, "grep -r -e sesame -e 4c1d9e \"$CUSTODY_STATE_DIR\" r.json");
}

E2E(cleanup, a_sweep_needs_the_same_secrets)
{
    exits(123,
          "A_TOKEN=" SECRET " " RUN RETRIED "--cleanup 'test -e mended; echo $A_TOKEN' -- true");
    assert_has(exits(123, "touch mended; custody sweep").err, "not set here: A_TOKEN");
    const char *said = exits(123, "A_TOKEN=other custody sweep").err;
    assert_has(said, "different here: A_TOKEN");
    assert_has(said, "sweep --force");
    ok("test ! -e seen");
    assert_lacks(ok("A_TOKEN=" SECRET " custody sweep").err, SECRET);
    ok("grep -qx A_TOKEN=" SECRET " seen");
}

E2E(cleanup, force_runs_it_without_a_secret_but_with_the_rest)
{
    exits(123, "A_TOKEN=" SECRET " PROJECT=ci " RUN RETRIED "-- true");
    ok("touch mended; PROJECT=dev custody sweep --force");
    ok("grep -qx PROJECT=ci seen && ! grep A_TOKEN seen");
}

E2E(cleanup, an_entry_without_an_environment_waits_for_force)
{
    exits(123, RUN RETRIED "-- true");
    ok("entry=$(ls \"$CUSTODY_STATE_DIR\"/*.run); jq -c 'with_entries(select(.key | "
       "startswith(\"env\") | not))' \"$entry\" >old && cat old >\"$entry\"");
    assert_has(exits(123, "touch mended; custody sweep").err,
               "did not record the run's environment");
    ok("test ! -e seen && PROJECT=dev custody sweep --force && grep -qx PROJECT=dev seen");
}

E2E(cleanup, the_front_gives_it_a_secret_from_env_too)
{
    struct job *job = start("exec " RUN "--env A_TOKEN=" SECRET " --cleanup 'env >seen' -- mark a");
    wait_alive("a");
    process_signal(keeper_of(job), SIGKILL);
    job_wait(job);
    ok("grep -qx A_TOKEN=" SECRET " seen");
    assert_json("r.json", ".release.verified");
}

E2E_ROOT(cleanup, the_tmpdir_stays_for_a_step_that_waits)
{
    need_mode("cgroup");
    orphan_run(start("A_TOKEN=" SECRET " exec " RUN "--contain cgroup --tmpdir --cleanup 'cp "
                     "$TMPDIR/ids .' -- sh -c 'touch $TMPDIR/ids; exec mark a'"),
               "a");
    exits(123, "custody sweep");
    ok("A_TOKEN=" SECRET " custody sweep && test -e ids");
    cr_assert_str_empty(output("ls -A \"$TMPDIR\""));
}
