/* --keep-process: a shared daemon outlives the run, and nothing else does. */
#include "tests/support/batch.h"
#include "tests/support/modes.h"

#define KEEP "--keep-process 'log-sig*' "
#define KEPT "[.. | objects | select(.state == \"kept\") | .name]"

/* `sh job [COMMAND...]` starts the daemon, in the command's own group, and a leak. */
static void prepare(const char *mode)
{
    need_mode(mode);
    write_file("job", "mark daemon log-signals daemon >/dev/null 2>&1 &\n"
                      "mark leak &\n"
                      "await daemon.ready; await leak; exec \"$@\"\n");
}

static void assert_only_daemon_left(const char *mode)
{
    assert_alive("daemon");
    assert_dead("leak");
    cr_assert_str_empty(read_file("signals"));
    assert_journal_empty();
    ok("! grep \"custody-[0-9a-z]*$\" /proc/$(cat daemon)/cgroup | grep -vxFf /proc/self/cgroup");
    if (mode[0] == 'c')
        assert_no_cgroup_left();
}

static void check(const char *mode, int status, const char *rest)
{
    prepare(mode);
    exits(status, "custody run --contain %s --receipt r.json " KEEP "%s", mode, rest);
    assert_only_daemon_left(mode);
    assert_json("r.json", ".release.verified and " KEPT " == [\"log-signals\"]");
}

E2E_BOTH(keep_process, in_a_cgroup)
{
    check("cgroup", 0, "-- sh job true");
}

E2E_BOTH(keep_process, under_a_subreaper)
{
    check("subreaper", 0, "-- sh job true");
}

E2E_BOTH(keep_process, in_a_cgroup_when_kill_is_needed)
{
    check("cgroup", 124, "--timeout .7 --grace .1 -- stubborn sh job sleep 60");
}

E2E_BOTH(keep_process, under_a_subreaper_when_kill_is_needed)
{
    check("subreaper", 124, "--timeout .7 --grace .1 -- stubborn sh job sleep 60");
}

E2E_ROOT(keep_process, leaves_the_cgroups_that_limit_the_run)
{
    check("cgroup", 0, "--memory 1G --pids 100 -- sh job true");
}

E2E(keep_process, never_keeps_an_exec_command)
{
    exits(124, "custody helper --timeout .5 --keep-process 'log-sig*' "
               "--exec 'exec log-signals command 15' -- fake-helper --say {}");
    cr_assert_str_eq(output("cat signals"), "command 15");
}

E2E(keep_process, that_holds_the_output_does_not_delay_the_release)
{
    ok("custody run --receipt r.json --linger 1d " KEEP
       "-- sh -c 'mark daemon log-signals daemon & await daemon.ready'");
    assert_alive("daemon");
    assert_json("r.json", ".release.verified");
}

E2E(keep_process, keeps_the_daemons_children_but_never_the_command)
{
    write_file("shared", "mark worker & wait\n");
    exits(124, "custody run --timeout .5 --keep-process 'sh shared' --keep-process sleep -- "
               "sh -c 'sh shared & await worker; exec mark command sleep 60'");
    assert_alive("worker");
    assert_dead("command");
}

E2E(keep_process, when_an_exec_command_times_out)
{
    prepare("subreaper");
    exits(124,
          "custody helper --timeout .7 " KEEP "--exec 'sh job sleep 60' -- fake-helper --say {}");
    assert_only_daemon_left("subreaper");
}

E2E_BOTH(keep_process, in_a_sweep)
{
    prepare("cgroup");
    struct job *job =
        start("exec custody run --contain cgroup --receipt r.json " KEEP "-- sh job mark command");
    wait_alive("command");
    kill_both(job);
    assert_alive("leak");
    ok("custody sweep");
    assert_dead("command");
    assert_only_daemon_left("cgroup");
}

E2E(keep_process, when_the_keeper_is_killed)
{
    prepare("subreaper");
    struct job *job = start("exec custody run --contain subreaper " KEEP "-- sh job mark command");
    wait_alive("command");
    process_signal(keeper_of(job), SIGKILL);
    job_wait(job);
    assert_only_daemon_left("subreaper");
}

E2E_BOTH(keep_process, in_a_batch)
{
    prepare("cgroup");
    ok("printf '%%s\\n' 'sh job true' 'kill -0 $(cat daemon)' | " BATCH "--jobs 1 " KEEP "-");
    assert_only_daemon_left("cgroup");
    assert_results("length == 2 and (" KEPT " | length) == 1");
}

E2E(keep_process, is_refused_with_a_pid_namespace)
{
    assert_has(exits(125, "custody run --contain pidns " KEEP "-- true").err, "cannot work");
}
