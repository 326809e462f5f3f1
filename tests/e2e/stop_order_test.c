/* Who is signalled when a run is ended, with what, in which order and how often. */
#include "tests/support/modes.h"

/* Real-time signals queue, so one that is sent twice is seen twice. */
#define QUEUED "--stop-signal 40 "
#define HELPER "custody helper --receipt r.json "
#define FAMILY                                                                                     \
    "sh -c 'log-signals child & setsid log-signals daemon & await child.ready; "                   \
    "await daemon.ready; exec log-signals command $0' "

static void assert_signals(const char *expected)
{
    cr_assert_str_eq(output("sort signals | paste -sd,"), expected);
}

static struct job *start_until(const char *file, const char *line)
{
    struct job *job = start("exec %s", line);
    ok("await %s", file);
    return job;
}

static void write_server(void)
{
    write_file("server", "sh -c ': >working; until [ -e asked ]; do sleep .02; done; sleep .3; "
                         ": >finished' &\n"
                         "trap ': >asked; wait; exit 0' TERM\n"
                         "await working; : >ready; wait\n");
}

E2E_BOTH(stop_order, a_command_may_wait_for_its_worker)
{
    write_server();
    struct job *job = start_until("ready", "custody run -- sh server");
    job_signal(job, SIGTERM);
    job_wait(job);
    ok("test -e finished");
}

E2E(stop_order, an_exec_command_may_wait_for_its_worker)
{
    write_server();
    struct job *job =
        start_until("ready", HELPER "--exec 'exec sh server' -- fake-helper --say {}");
    job_signal(job, SIGTERM);
    job_wait(job);
    ok("test -e finished");
}

static void write_locker(void)
{
    write_file("locker", "trap '' TERM; mkfifo pipe; : >lock\n"
                         "(cat pipe; sleep .05; rm lock) &\n"
                         "exec mark a >pipe\n");
}

E2E_BOTH(stop_order, a_child_tidies_up_after_its_killed_parent)
{
    write_locker();
    exits(124, "custody run --timeout .5 --grace .2 -- sh locker");
    assert_dead("a");
    ok("test ! -e lock");
}

E2E(stop_order, a_child_tidies_up_after_a_killed_exec_command)
{
    write_locker();
    exits(124, HELPER "--timeout .5 --grace .2 --exec 'exec sh locker' -- fake-helper --say {}");
    assert_dead("a");
    ok("test ! -e lock");
}

E2E(stop_order, a_timeout_signals_everyone_at_once_and_says_so)
{
    struct job *job = start("exec custody run --timeout 1 --grace 1d -- " FAMILY "1");
    wait_until("test $(wc -l <signals) = 3");
    assert_signals("child 15,command 15,daemon 15");
    job_signal(job, SIGTERM);
    job_signal(job, SIGINT);
    job_wait(job);
    cr_assert_str_eq(exits(124, "custody run --timeout .1 -- sleep 9").err,
                     "custody: the run timed out after 0.1s\n");
}

static void check_signalled_once(const char *mode, const char *last)
{
    need_mode(mode);
    struct job *job = start_until(
        "command.ready",
        text("custody run --contain %s --grace .8 " QUEUED "-- " FAMILY "%s", mode, last));
    job_signal(job, SIGTERM);
    job_wait(job);
    cr_assert_str_eq(output("head -1 signals"), "command 40");
    assert_signals("child 40,command 40,daemon 40");
}

E2E(stop_order, the_rest_are_signalled_once_when_the_command_has_gone)
{
    check_signalled_once("subreaper", "40");
}

E2E(stop_order, the_rest_are_signalled_once_when_the_command_stays)
{
    check_signalled_once("subreaper", "0");
}

E2E_ROOT(stop_order, the_rest_of_a_cgroup_are_signalled_once_when_the_command_has_gone)
{
    check_signalled_once("cgroup", "40");
}

E2E_ROOT(stop_order, the_rest_of_a_cgroup_are_signalled_once_when_the_command_stays)
{
    check_signalled_once("cgroup", "0");
}

E2E(stop_order, the_children_of_an_exec_command_are_signalled_once)
{
    write_file("family", "exec " FAMILY "$1\n");
    for (int last = 0; last <= SIGTERM; last += SIGTERM) {
        struct job *job = start_until(
            "command.ready",
            text(HELPER "--grace .4 --exec 'exec sh family %d' -- fake-helper --say {}", last));
        job_signal(job, SIGTERM);
        job_wait(job);
        assert_signals("child 15,command 15,daemon 15");
        ok("rm signals *.ready");
    }
}

E2E(stop_order, a_nested_run_under_another_name_signals_once)
{
    ok("cp \"$(command -v custody)\" warden");
    exits(124,
          "./warden run --timeout 1 --grace 2 -- ./warden run --grace .4 " QUEUED "-- " FAMILY "0");
    assert_signals("child 40,command 40,daemon 40");
}

E2E(stop_signal, replaces_term_for_a_timeout_and_for_leaks)
{
    exits(124, "custody run --timeout .5 --stop-signal int -- log-signals command 2");
    ok("custody run --stop-signal SIGUSR1 -- sh -c 'log-signals leak 10 & await leak.ready'");
    assert_signals("command 2,leak 10");
    assert_has(exits(125, "custody run --stop-signal NOPE -- true").err, "NOPE");
}

E2E(stop_signal, replaces_term_for_a_helper)
{
    ok(HELPER "--grace .4 --stop-signal USR1 --exec true -- fake-helper --say {} --until USR1");
    cr_assert_str_eq(output("xargs <events"), "eof USR1");
}

E2E_ROOT(stop_signal, is_used_by_a_sweep)
{
    need_mode("cgroup");
    struct job *job = start_until("a.ready", "custody run --contain cgroup " QUEUED
                                             "-- sh -c 'log-signals a 40 & wait'");
    kill_both(job);
    ok("custody sweep");
    assert_signals("a 40");
}

static void check_reloads(const char *line)
{
    struct job *job = start_until("a.ready", line);
    for (int count = 1; count <= 2; count++) {
        job_signal(job, SIGHUP);
        wait_until("test $(grep -c 'a 1$' signals) = %d", count);
    }
    job_signal(job, SIGTERM);
    job_wait(job);
    assert_signals("a 1,a 1,a 15");
}

E2E(pass_signal, does_not_end_a_run)
{
    check_reloads("custody run --pass-signal HUP -- log-signals a 15");
}

E2E(pass_signal, works_under_nohup)
{
    check_reloads("nohup custody run --pass-signal HUP -- log-signals a 15");
}

E2E(pass_signal, goes_to_the_helper_while_an_exec_command_runs)
{
    check_reloads(HELPER "--pass-signal HUP --grace .4 --exec 'await a.ready; exec sleep 60' "
                         "-- sh -c 'echo {}; exec log-signals a 15'");
}

E2E(pass_signal, goes_to_the_trials_of_a_batch)
{
    write_file("trials", "exec log-signals a 15\n");
    check_reloads("nohup custody batch --out o --pass-signal HUP trials");
}

E2E(pass_signal, refuses_what_cannot_be_passed)
{
    assert_has(exits(125, "custody run --pass-signal KILL -- true").err, "cannot pass");
}

E2E(stop_signal, replaces_term_when_a_batch_is_stopped)
{
    write_file("trials", "exec log-signals a 40\n");
    struct job *job = start_until("a.ready", "custody batch --out o " QUEUED "trials");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGTERM);
    assert_signals("a 40");
}
