/* How long a helper is held, and how it is asked to stop: one way at a time. */
#include "tests/support/harness.h"

#define SAYS_ERROR "--say '{\"error\": \"no\"}' "

static struct job *start_helper(const char *options, const char *behaviour)
{
    struct job *job = start("exec custody helper --receipt r.json %s -- mark a fake-helper %s",
                            options, behaviour);
    ok("await events");
    return job;
}

static struct job *hold(const char *options, const char *behaviour)
{
    struct job *job = start_helper(options, text("--say {} %s", behaviour));
    job_first_line(job);
    assert_alive("a");
    return job;
}

static void assert_stopped(struct job *job, int status, const char *events)
{
    job_exits(job, status);
    assert_dead("a");
    cr_assert_str_eq(output("xargs <events"), events);
}

E2E_BOTH(stopping, the_end_of_stdin_closes_the_helpers)
{
    struct job *job = hold("", "");
    job_write(job, "input that is not the helper's\n");
    job_close_input(job);
    assert_stopped(job, 0, "eof");
    assert_json("r.json", ".exit_code == 0 and .release.verified");
    assert_journal_empty();
}

E2E(stopping, a_signal_closes_its_stdin_and_is_not_passed_on)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct job *job = hold("", "");
        job_signal(job, signals[i]);
        assert_stopped(job, 0, "eof");
        assert_json("r.json", ".ended_by == \"signal\"");
        ok("rm events");
    }
}

E2E(stopping, the_timeout_closes_its_stdin)
{
    assert_stopped(start_helper("--timeout 1s", "--say {}"), 124, "eof");
}

E2E(stopping, one_that_holds_on_gets_term_after_the_grace)
{
    struct job *job = hold("--grace 500ms", "--until TERM");
    job_close_input(job);
    assert_stopped(job, 0, "eof TERM");
    assert_json("r.json", ".release.by == \"exit_code\"");
}

E2E(stopping, one_that_still_holds_on_is_cleared)
{
    struct job *job = hold("--grace 200ms", "--until never");
    job_close_input(job);
    job_exits(job, 0);
    assert_dead("a");
    assert_has(read_file("events"), "eof\nTERM\n");
    assert_json("r.json", ".exit_code == null and .release.by == \"containment\"");
}

E2E(stopping, one_that_said_error_is_left_to_finish)
{
    struct job *job = start_helper("--grace 1h", SAYS_ERROR "--until USR1");
    /* A span in which nothing must happen has no event to wait for. */
    ok("sleep 0.3");
    process_signal(process_open(wait_alive("a")), SIGUSR1);
    assert_stopped(job, 122, "USR1");
}

E2E(stopping, one_that_said_error_gets_term_after_the_grace)
{
    assert_stopped(start_helper("--grace 500ms", SAYS_ERROR "--until TERM"), 122, "TERM");
}

E2E(stopping, one_that_said_nothing_valid_gets_term_at_once)
{
    assert_stopped(start_helper("--grace 1h", "--say hello --until TERM"), 122, "TERM");
}

E2E(stopping, one_that_said_nothing_valid_and_holds_on_is_cleared)
{
    job_exits(start_helper("--grace 200ms", "--say hello --until never"), 122);
    assert_dead("a");
}

E2E(stopping, a_cancel_before_the_handshake_is_one_term)
{
    struct job *job = start_helper("--grace 1h", "--until TERM");
    job_close_input(job);
    assert_stopped(job, 122, "TERM");
    assert_json("r.json", ".handshake.status == \"none\"");
}

E2E(stopping, term_goes_to_the_leader_alone)
{
    write_file("helper.sh", "trap 'kill -USR1 $!; wait; exit' TERM\n"
                            "fake-helper --until USR1 & wait");
    struct job *job = start("exec custody helper --grace 1h -- mark a sh helper.sh");
    wait_until("grep -q eof events");
    job_signal(job, SIGTERM);
    assert_stopped(job, 122, "eof USR1");
}

E2E(stopping, a_handshake_after_a_cancel_is_recorded_but_not_printed)
{
    struct job *job = start_helper("", "--until TERM --say-on-term '{\"id\": \"late\"}'");
    job_signal(job, SIGTERM);
    cr_assert_str_empty(job_wait(job).out);
    assert_json("r.json", ".handshake.fields.id == \"late\"");
}

E2E(stopping, a_second_signal_cuts_the_grace_short)
{
    struct job *job = hold("--grace 1h", "--until TERM");
    job_signal(job, SIGTERM);
    wait_until("grep -q eof events");
    job_signal(job, SIGTERM);
    job_exits(job, 0);
    assert_dead("a");
    assert_json("r.json", ".release.verified");
}

E2E(stopping, dev_null_as_stdin_does_not_end_the_hold)
{
    struct job *job = hold("</dev/null", "");
    ok("sleep 0.3");
    cr_assert_str_empty(read_file("events"));
    job_signal(job, SIGTERM);
    assert_stopped(job, 0, "eof");
}

E2E(stopping, a_helper_that_ends_unasked_is_status_1)
{
    struct job *job = hold("", "--until USR1");
    process_signal(process_open(wait_alive("a")), SIGUSR1);
    assert_stopped(job, 1, "USR1");
    assert_json("r.json", ".ended_by == \"exit\" and .release.verified");
}

E2E_BOTH(stopping, the_tree_is_cleared_as_soon_as_the_leader_has_gone)
{
    struct job *job = start("exec custody helper --receipt r.json -- sh -c "
                            "'setsid stubborn mark b & await b; echo {}; exec cat'");
    job_first_line(job);
    assert_alive("b");
    job_close_input(job);
    job_exits(job, 0);
    assert_dead("b");
    assert_json("r.json", ".release | .verified and .resources[0].state == \"removed\"");
}

E2E(stopping, a_helper_may_print_without_end_while_it_stops)
{
    ok("custody helper --receipt r.json --exec true -- sh -ec "
       "'echo {}; cat; seq 200000; seq 200000 >&2'");
    assert_json("r.json", ".exit_code == 0");
}

E2E(stopping, nobody_reads_the_handshake)
{
    struct job *job =
        start("exec custody helper --receipt r.json -- mark a fake-helper --say {} >/dev/full");
    ok("await events");
    job_close_input(job);
    job_wait(job);
    assert_dead("a");
    assert_json("r.json", ".release.verified");
}
