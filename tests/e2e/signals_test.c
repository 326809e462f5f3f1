/* Signals sent to custody, and the deaths of its own two processes. */
#include "tests/support/harness.h"

#define RUN "custody run --receipt r.json "
#define WITH_DAEMON "sh -c 'setsid stubborn mark daemon & exec mark a'"

static void assert_passed_on_once(int signal, const char *name)
{
    struct job *job = start("exec " RUN "--grace 300ms -- mark a fake-helper --until never");
    ok("await events");
    job_signal(job, signal);
    job_exits(job, 128 + SIGKILL);
    assert_dead("a");
    cr_assert_str_eq(output("cat events"), name);
    assert_json("r.json", ".ended_by == \"signal\" and .release.verified");
}

E2E(signals, term_is_passed_on_once)
{
    assert_passed_on_once(SIGTERM, "TERM");
}

E2E(signals, int_is_passed_on_in_place_of_term)
{
    assert_passed_on_once(SIGINT, "INT");
}

E2E(signals, hup_is_passed_on_in_place_of_term)
{
    assert_passed_on_once(SIGHUP, "HUP");
}

E2E(signals, quit_is_passed_on_in_place_of_term)
{
    assert_passed_on_once(SIGQUIT, "QUIT");
}

E2E(signals, usr1_is_passed_on_and_ends_nothing)
{
    struct job *job = start("exec " RUN "-- fake-helper");
    ok("await events");
    job_signal(job, SIGUSR1);
    wait_until("grep -q USR1 events");
    job_close_input(job);
    job_exits(job, 0);
    cr_assert_str_eq(read_file("events"), "USR1\neof\n");
}

E2E(signals, a_command_that_handles_term_keeps_its_status)
{
    struct job *job = start("exec " RUN "-- fake-helper --until TERM --exit 7");
    ok("await events");
    job_signal(job, SIGTERM);
    job_exits(job, 7);
}

E2E(signals, a_second_one_cuts_the_grace_short_but_not_the_release)
{
    struct job *job =
        start("exec " RUN "--grace 1h --cleanup 'touch cleaned' -- mark a fake-helper");
    ok("await events");
    job_signal(job, SIGTERM);
    wait_until("grep -q TERM events");
    assert_alive("a");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGKILL);
    assert_dead("a");
    ok("test -e cleaned");
    assert_json("r.json", ".release.verified");
}

E2E(signals, the_command_starts_with_defaults_but_for_ignored_hup_int_and_quit)
{
    const char *show = "awk '/^Sig(Blk|Ign)/ { printf $2 + 0 }' /proc/self/status";
    const char *upset = "env --ignore-signal=HUP,INT,QUIT,TERM,PIPE,CHLD --block-signal=USR1,TERM";
    cr_assert_str_eq(output(RUN "-- %s", show), "00");
    cr_assert_str_eq(output("%s " RUN "-- %s", upset, show), "07");

    ok("%s custody helper --exec true -- sh -c 'echo {}; exec \"$@\" >seen' sh %s || test -s seen",
       upset, show);
    cr_assert_str_eq(read_file("seen"), "00");
}

E2E_BOTH(signals, sigkill_to_the_front_still_releases)
{
    struct job *job = start("exec " RUN "--grace 100ms -- " WITH_DAEMON);
    wait_alive("daemon");
    struct process keeper = process_parent(wait_alive("a"));
    job_signal(job, SIGKILL);
    process_wait_dead(keeper);
    assert_dead("a");
    assert_dead("daemon");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

E2E(signals, sigkill_to_the_fronts_group_still_releases)
{
    struct job *job = start("exec " RUN "--grace 100ms -- " WITH_DAEMON);
    wait_alive("daemon");
    wait_alive("a");
    ok("kill -KILL -- -%d && await r.json", job->pid);
    assert_dead("a");
    assert_dead("daemon");
    assert_json("r.json", ".release.verified");
}

E2E_BOTH(signals, sigkill_to_the_keeper_makes_the_front_release)
{
    struct job *job = start("mark elder & await elder; exec " RUN
                            "--grace 100ms --tmpdir --cleanup 'touch cleaned' -- " WITH_DAEMON);
    wait_alive("daemon");
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    job_exits(job, 128 + SIGTERM);
    assert_dead("a");
    assert_dead("daemon");
    assert_alive("elder");
    ok("test -e cleaned && rmdir \"$TMPDIR\"");
    assert_json("r.json", ".ended_by == \"keeper_lost\" and .release.verified");
    assert_journal_empty();
}

E2E(signals, sigkill_to_a_helpers_front_asks_the_helper_politely)
{
    struct job *job = start("exec custody helper --receipt r.json -- mark a fake-helper --say {}");
    job_first_line(job);
    assert_alive("a");
    job_signal(job, SIGKILL);
    ok("await r.json");
    assert_dead("a");
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_json("r.json", ".release.by == \"exit_code\"");
}

E2E(signals, sigkill_to_a_helpers_keeper_leaks_neither_the_helper_nor_its_token)
{
    write_file("line", "{\"token\": \"tok-5f2a91c7d3e8\"}");
    struct job *job = start("exec custody helper --receipt r.json --grace 100ms -- mark a sh -c "
                            "'exec fake-helper --until never --say \"$(cat line)\"'");
    job_first_line(job);
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    job_wait(job);
    assert_dead("a");
    assert_lacks(read_file("r.json"), "5f2a91c7d3e8");
    assert_json("r.json", ".ended_by == \"keeper_lost\" and .release.verified");
}

/* chdir is among the last things that the command's process does before exec. */
E2E(signals, a_stop_just_before_exec_does_not_hold_the_keeper)
{
    require("strace -o /dev/null true", "strace cannot trace here");
    exits(3, "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o trace -e trace=chdir "
             "-e inject=chdir:signal=TSTP custody run --cwd . -- sh -c 'exit 3'");
    assert_has(read_file("trace"), "SIGTSTP");
}
