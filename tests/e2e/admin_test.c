/* ps, stop, forget and doctor. */
#include "tests/support/harness.h"

static const char *only_run(void)
{
    return output("custody ps --json | jq -er 'select(length == 1)[0].run'");
}

E2E(admin, ps_with_no_runs)
{
    cr_assert_str_empty(ok("custody ps").out);
    cr_assert_str_eq(output("custody ps --json"), "[]");
}

E2E(admin, ps_shows_a_live_run_with_its_secrets_masked)
{
    struct job *job = start("S=sk-4e07408562be exec custody run --redact-env S -- "
                            "mark a sh -c cat sk-4e07408562be");
    wait_alive("a");
    ok("custody ps --json >ps");
    assert_json("ps", "map([.state, .pid, .argv[-1]]) == [[\"running\", %d, \"[redacted]\"]]",
                job->pid);
    ok("custody ps | grep '^%s .*running .*mark a'", only_run());
}

E2E(admin, ps_tells_abandoned_from_unverified)
{
    orphan_run(start("exec custody run --contain subreaper -- mark a"), "a");
    exits(123, "custody run --cleanup false -- true");
    ok("custody ps --json >ps");
    assert_json("ps", "map(.state) | sort == [\"abandoned\", \"unverified\"]");
}

E2E_BOTH(admin, stop_returns_after_the_release)
{
    struct job *job = start("exec custody run --receipt r.json --grace 200ms -- stubborn mark a");
    wait_alive("a");
    const char *run = only_run();
    ok("custody stop --json %s >stopped", run);
    assert_dead("a");
    assert_json("stopped", ".run == \"%s\" and .verified", run);
    assert_json("r.json", ".ended_by == \"stop\" and .release.verified");
    job_exits(job, 128 + SIGKILL);
}

E2E(admin, stop_asks_a_background_helper_once_and_takes_a_prefix)
{
    struct job *job = start("exec custody helper -- fake-helper --say {} </dev/null");
    job_first_line(job);
    ok("custody stop %.6s", only_run());
    job_exits(job, 0);
    cr_assert_str_eq(read_file("events"), "eof\n");
}

E2E(admin, stop_reports_an_unverified_release)
{
    start("exec custody run --cleanup false -- mark a");
    wait_alive("a");
    exits(123, "custody stop --json %s >stopped", only_run());
    assert_json("stopped", ".verified == false and (.reason | length > 0)");
}

E2E(admin, stop_waits_only_for_its_timeout)
{
    struct job *job = start("exec custody run --grace 1h -- stubborn mark a cat");
    wait_alive("a");
    exits(123, "custody stop --timeout 200ms %s", only_run());
    assert_alive("a");
    job_close_input(job);
    job_exits(job, 0);
}

E2E(admin, a_name_that_is_no_run_is_refused)
{
    start("exec custody run -- mark a");
    wait_alive("a");
    static const char *const names[] = {"no-such-run", "", "../work/a", "*"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        exits(125, "custody stop '%s'", names[i]);
        exits(125, "custody forget '%s'", names[i]);
    }
    assert_alive("a");
}

E2E(admin, forget_drops_an_entry_without_acting_on_it)
{
    const char *run = orphan_run(start("exec custody run --contain subreaper -- mark a"), "a");
    ok("custody forget --json %s >forgotten", run);
    assert_json("forgotten", ".run == \"%s\" and .forgotten", run);
    assert_alive("a");
    assert_journal_empty();
}

E2E(admin, forget_refuses_a_live_run)
{
    start("exec custody run -- mark a");
    wait_alive("a");
    const char *run = only_run();
    assert_has(exits(125, "custody forget %s", run).err, "custody stop");
    cr_assert_str_eq(only_run(), run);
}

E2E_BOTH(admin, doctor_finds_a_machine_without_docker_healthy)
{
    without_engine();
    assert_has(ok("custody doctor").out, "subreaper");
    ok("custody doctor --json >report");
    assert_json("report", ".healthy and (.checks | INDEX(.name) | .subreaper.status == \"ok\""
                          " and .docker.status == \"absent\" and .docker.remedy != null)");
}

E2E(admin, doctor_names_leftovers_with_a_remedy_and_removes_nothing)
{
    without_engine();
    const char *run = orphan_run(start("exec custody run --contain subreaper -- mark a"), "a");
    assert_has(ok("custody doctor").out, text("custody sweep %s", run));
    ok("custody doctor --json >report");
    assert_json("report", "any(.checks[]; .name == \"leftovers\" and (.detail | contains(\"%s\")))",
                output("cat a"));
    assert_alive("a");
}

E2E(admin, doctor_reports_an_unsafe_state_folder)
{
    without_engine();
    ok("chmod 777 \"$CUSTODY_STATE_DIR\"; custody doctor --json >report");
    assert_json("report", ".healthy == false and any(.checks[]; .name == \"journal\""
                          " and .status == \"problem\" and .remedy != null)");
}

E2E(admin, stop_takes_no_vanished_entry_for_proof)
{
    write_file("script",
               "trap 'touch asked' TERM; touch ready; for i in $(seq 300); do sleep 1; done");
    struct job *run = start("exec custody run --contain subreaper --grace 1h -- mark a sh script");
    struct process keeper = process_parent(wait_alive("a"));
    wait_until("test -e ready");
    struct job *stop = start("exec custody stop %s", only_run());
    wait_until("test -e asked");
    ok("rm $CUSTODY_STATE_DIR/*.run");
    job_signal(run, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", run->pid);
    process_signal(keeper, SIGKILL);
    job_signal(run, SIGKILL);
    assert_has(job_exits(stop, 123).err, "not verified");
    assert_alive("a");
}
