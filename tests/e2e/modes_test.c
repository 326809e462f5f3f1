/* Choosing a containment mode, and what each does in hostile surroundings. */
#include "tests/support/modes.h"

#define RUN "custody run --receipt r.json --grace 50ms "

E2E_BOTH(modes, auto_takes_a_cgroup_where_it_can)
{
    need_mode("auto");
    assert_has(output(RUN "-- grep ^0:: /proc/self/cgroup"), "/custody-test.");
    assert_json("r.json", ".containment == \"cgroup\"");
    assert_no_cgroup_left();
}

static void assert_no_cgroup_can_be_had(void)
{
    ok(RUN "-- true");
    assert_json("r.json", ".containment == \"subreaper\" and .release.verified");
    assert_has(exits(125, RUN "--contain cgroup -- touch ran").err, "--contain auto");
    ok("test ! -e ran");
    assert_no_cgroup_left();
    assert_journal_empty();
}

E2E_USER(modes, a_cgroup_that_cannot_be_made)
{
    need_mode("cgroup");
    ok_as_root("chown 0 \"$CGROUP\"");
    assert_no_cgroup_can_be_had();
}

E2E_USER(modes, a_cgroup_that_can_be_made_but_not_entered)
{
    need_mode("cgroup");
    ok_as_root("chown 0 \"$CGROUP/cgroup.procs\"");
    assert_no_cgroup_can_be_had();
}

E2E(modes, a_pid_namespace_that_cannot_be_made)
{
    require("unshare -r true", "needs user namespaces");
    const char *said = exits(125, "unshare -r sh -c 'echo 0 >/proc/sys/user/max_pid_namespaces &&"
                                  "exec " RUN "--contain pidns -- touch ran'")
                           .err;
    assert_has(said, "cannot make a PID namespace");
    ok("test ! -e ran");
    assert_journal_empty();
}

E2E_BOTH(modes, a_pid_namespace_has_its_own_proc_and_the_same_user)
{
    need_mode("pidns");
    cr_assert_str_eq(output(RUN "--contain pidns -- sh -c 'echo $PPID $(id -u) /proc/[0-9]*'"),
                     output("echo 0 $(id -u) /proc/1 /proc/2"));
}

/* The command leaves `a` in a cgroup below its own, frozen and with its permissions gone. */
static struct job *freeze_below(const char *prologue)
{
    need_mode("cgroup");
    write_file("freeze.sh", "own=$CGROUP/custody-$CUSTODY_RUN; mkdir -p $own/x/y; eval \"$1\"\n"
                            "setsid mark a & await a; echo $! >$own/x/y/cgroup.procs\n"
                            "echo 1 >$own/x/cgroup.freeze\n"
                            "until grep -q 'frozen 1' $own/x/cgroup.events; do sleep 0.01; done\n"
                            "chmod 0 $own/x/y/cgroup.procs $own/x/y $own/x; echo frozen; exec cat");
    struct job *job = start("exec " RUN "--contain cgroup -- sh -e freeze.sh '%s'", prologue);
    job_first_line(job);
    assert_alive("a");
    return job;
}

static void assert_all_gone(void)
{
    assert_dead("a");
    assert_json("r.json", ".release.verified");
    assert_no_cgroup_left();
    assert_journal_empty();
}

E2E_BOTH(modes, a_frozen_cgroup_below_the_runs)
{
    struct job *job = freeze_below("");
    job_close_input(job);
    job_exits(job, 0);
    assert_all_gone();
}

E2E_USER(modes, a_frozen_cgroup_is_swept_without_cgroup_kill)
{
    kill_both(freeze_below("chmod 0 $own/cgroup.kill"));
    ok("custody sweep");
    assert_all_gone();
}

E2E_USER(modes, a_sweep_that_cannot_list_a_cgroup_still_kills)
{
    struct job *job = freeze_below("");
    ok_as_root("chown 0 \"$CGROUP\"/custody-*/x");
    kill_both(job);
    sh("custody sweep");
    assert_dead("a");
    assert_json("r.json", ".release.verified == false");
}

E2E_BOTH(modes, a_process_that_leaves_the_cgroup_is_still_removed)
{
    need_mode("cgroup");
    ok(RUN "-- sh -ec 'setsid stubborn mark a & await a; echo $! >$CGROUP/cgroup.procs'");
    assert_all_gone();
}

/* In a user namespace the limit counts only the run, whatever else this user is doing. */
static void exhaust_processes(const char *mode)
{
    require("unshare -c true", "needs user namespaces");
    need_mode(mode);
    exits(124,
          "unshare -c prlimit --nproc=20 " RUN "--contain %s --timeout 1s --cleanup ': >cleaned' "
          "-- mark a stubborn sh -c 'crowd 2>refused; exec sleep 60'",
          mode);
    ok("grep fork refused && rm cleaned");
    assert_all_gone();
}

E2E_USER(modes, a_process_limit_that_custody_shares)
{
    exhaust_processes("subreaper");
    exhaust_processes("pidns");
    exhaust_processes("cgroup");
}

/* The reader starts a daemon, which loses its parent and falls to the front during the run. */
static void spare_the_fronts_own(const char *mode)
{
    need_mode(mode);
    ok("rm -f a go reader orphan adopted");
    /* A root that may raise limits could not be sure that the orphan is a stranger. */
    setenv("PLAIN", output("test $(id -u) != 0 || echo setpriv --bounding-set -sys_resource"), 1);
    struct job *job = start("exec 2> >(await go; (setsid mark orphan &); : >adopted; "
                            "exec mark reader cat >log); exec $PLAIN " RUN "--contain %s -- "
                            "sh -c 'mark a escape daemon; rm ready; echo escaped; exec cat'",
                            mode);
    job_first_line(job);
    struct process keeper = keeper_of(job);
    ok(": >go; await adopted reader");
    cr_assert_eq(process_parent(wait_alive("orphan")).pid, job->pid);
    assert_alive("a");
    process_signal(keeper, SIGKILL);
    job_wait(job);
    assert_all_gone();
    assert_alive("orphan");
    wait_until("grep -q 'custody: removed' log");
    process_signal(process_open(wait_alive("orphan")), SIGKILL);
    wait_dead("reader");
}

E2E_BOTH(modes, a_front_that_takes_over_spares_its_own_descendants)
{
    spare_the_fronts_own("subreaper");
    spare_the_fronts_own("pidns");
    spare_the_fronts_own("cgroup");
}
