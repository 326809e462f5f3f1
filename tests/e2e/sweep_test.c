/* custody sweep: finishing the release of a run whose front and keeper both died. */
#include "tests/support/modes.h"

/* Leaves marks `a` and `daemon` alive with nobody to release them. Returns the run's id. */
static const char *abandon(const char *options)
{
    struct job *job = start("exec custody run --receipt r.json %s -- "
                            "sh -c 'setsid mark daemon & exec mark a'",
                            options);
    wait_alive("daemon");
    return orphan_run(job, "a");
}

static void sweep_quietly(void)
{
    sh("custody sweep");
}

E2E(sweep, with_nothing_to_do)
{
    cr_assert_str_empty(ok("custody sweep").out);
    cr_assert_str_eq(output("CUSTODY_STATE_DIR=absent custody sweep --json"), "[]");
}

E2E_ROOT(sweep, a_cgroup_is_emptied_and_verified)
{
    require("custody run --contain cgroup -- true", "no cgroup can be made here");
    defer(sweep_quietly);
    const char *run = abandon("--tmpdir");
    ok("custody sweep --json >swept");
    assert_dead("a");
    assert_dead("daemon");
    ok("rmdir \"$TMPDIR\"");
    assert_json("swept", "map([.run, .release.verified]) == [[\"%s\", true]]", run);
    assert_json("r.json", ".ended_by == \"sweep\" and .containment == \"cgroup\"");
    assert_journal_empty();
}

E2E_BOTH(sweep, without_a_cgroup_it_kills_what_it_knows_and_cannot_verify)
{
    const char *run = abandon("--contain subreaper");
    assert_has(exits(123, "custody sweep").err, text("custody forget %s", run));
    assert_dead("a");
    assert_dead("daemon");
    assert_json("r.json", ".ended_by == \"sweep\" and .release.verified == false");
    exits(123, "custody sweep");
    ok("custody forget %s && custody sweep", run);
}

E2E(sweep, zombies_that_nobody_reaps_are_not_survivors)
{
    abandon("--contain subreaper");
    struct process command = process_open(wait_alive("a"));
    process_signal(command, SIGKILL);
    process_wait_dead(command);
    exits(123, "custody sweep");
    ok("grep '^State:.Z' /proc/%d/status", command.pid);
    assert_dead("daemon");
    assert_json("r.json", "all(.release.resources[]; .state != \"remaining\")");
}

E2E(sweep, a_dry_run_changes_nothing)
{
    abandon("--contain subreaper --tmpdir");
    ok("cp \"$CUSTODY_STATE_DIR\"/* entry");
    assert_has(exits(123, "custody sweep --dry-run").out, output("cat a"));
    assert_alive("a");
    assert_alive("daemon");
    ok("test ! -e r.json && test -d \"$TMPDIR\"/* && cmp entry \"$CUSTODY_STATE_DIR\"/*");
}

E2E(sweep, a_live_run_is_left_alone)
{
    struct job *job = start("exec custody run --cleanup 'touch cleaned' -- mark a cat");
    wait_alive("a");
    ok("custody sweep --force && test ! -e cleaned");
    assert_alive("a");
    job_close_input(job);
    job_exits(job, 0);
}

E2E(sweep, a_run_on_another_host_is_unknown)
{
    abandon("--contain subreaper");
    ok("sed -i '1s/\"host\":\"/&other-/' \"$CUSTODY_STATE_DIR\"/*");
    assert_has(exits(123, "custody sweep").err, "another host");
    assert_alive("a");
}

E2E(sweep, after_a_reboot_no_pid_is_signalled)
{
    abandon("--contain subreaper");
    pretend_reboot();
    ok("custody sweep");
    assert_alive("a");
    assert_journal_empty();
}

E2E(sweep, many_at_once_do_each_step_once)
{
    for (int i = 0; i < 4; i++)
        exits(123, "custody run --cleanup 'test -e mended; echo %d >>log' -- true", i);
    ok("touch mended; seq 8 | xargs -P8 -I{} custody sweep");
    cr_assert_str_eq(output("sort log | xargs"), "0 1 2 3");
    assert_journal_empty();
}
