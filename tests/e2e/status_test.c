/* Exit statuses, which of them wins, and what custody says for itself. */
#include "tests/support/harness.h"

#define RUN "custody run --receipt r.json "
#define LEAK "sh -c 'mark a & await a'"

E2E(status, a_clean_run_is_silent_and_has_the_commands_own)
{
    static const int codes[] = {0, 1, 42, 255};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        struct outcome run = exits(codes[i], RUN "-- sh -c 'exit %d'", codes[i]);
        cr_assert_str_empty(run.out);
        cr_assert_str_empty(run.err);
        assert_json("r.json", ".ended_by == \"exit\" and .exit_code == %d and .signal == null",
                    codes[i]);
    }
}

E2E(status, a_signal_gives_128_plus_its_number)
{
    exits(128 + SIGUSR2, RUN "-- sh -c 'kill -USR2 $$'");
    assert_json("r.json", ".ended_by == \"exit\" and .exit_code == null and .signal != null");
}

E2E(status, not_found_is_127)
{
    assert_has(exits(127, RUN "-- no-such-program").err, "no-such-program");
    assert_json("r.json", ".ended_by == \"start_failed\" and .release.verified");
    exits(127, RUN "-- ./no-such-program");
    assert_journal_empty();
}

E2E(status, not_executable_is_126)
{
    assert_has(exits(126, "touch plain; " RUN "-- ./plain").err, "Permission denied");
    assert_json("r.json", ".ended_by == \"start_failed\"");
    exits(126, "mkdir folder; " RUN "-- ./folder");
}

E2E(status, a_script_without_an_interpreter_line_runs_as_it_does_from_env)
{
    exits(9, "echo 'exit 9' >script; chmod +x script; " RUN "-- ./script");
}

E2E(status, a_timeout_is_124_even_if_the_command_then_exits_0)
{
    job_exits(start("exec " RUN "--timeout 1 -- fake-helper --until TERM"), 124);
    assert_json("r.json", ".ended_by == \"timeout\" and .exit_code == 0");
}

E2E(status, a_timeout_that_is_not_reached_changes_nothing)
{
    ok("for limit in 60000ms 90.5s 2m 1h 60; do custody run --timeout $limit -- true || exit; "
       "done");
}

E2E(status, a_removal_is_told_in_one_line_unless_quiet)
{
    ok(RUN "-- " LEAK " 2>said");
    cr_assert_str_eq(output("grep -c . said"), "1");
    ok("grep '^custody: .*removed' said && rm a");
    cr_assert_str_empty(ok(RUN "--quiet -- " LEAK).err);
    assert_dead("a");
}

E2E(status, fail_on_leak_is_121_only_for_a_command_that_exited_0)
{
    exits(121, RUN "--fail-on-leak -- " LEAK);
    assert_dead("a");
    exits(3, RUN "--fail-on-leak -- sh -c 'mark b & await b; exit 3'");
    ok(RUN "--fail-on-leak -- true");
}

E2E(status, a_private_tmpdir_is_no_leak)
{
    cr_assert_str_empty(ok(RUN "--fail-on-leak --tmpdir -- true").err);
}

E2E(status, unverified_is_123_and_outranks_the_rest)
{
    exits(123, RUN "--cleanup false -- sh -c 'exit 3'");
    exits(123, RUN "--cleanup false -- no-such-program");
    exits(123, RUN "--cleanup false --timeout 50ms -- sleep 30");
    exits(123, RUN "--cleanup false --fail-on-leak -- " LEAK);
    exits(123, "custody helper --cleanup false -- true");
}

E2E(status, an_unverified_release_is_told_even_when_quiet)
{
    assert_has(exits(123, RUN "--quiet --cleanup 'exit 4' -- true").err, "custody sweep");
}

E2E(status, a_timeout_outranks_a_helper_that_did_not_come_up)
{
    exits(124, "custody helper --timeout 100ms -- sleep 30");
}
