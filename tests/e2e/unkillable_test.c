/* A process that cannot be killed is reported, and never waited for without end. */
#include "tests/support/modes.h"

#define RUN "custody run --receipt r.json --grace 100ms "
#define FREEZERS "/sys/fs/cgroup/freezer"

static void assert_reported(struct outcome outcome, pid_t pid, const char *sudo, const char *why)
{
    const char *remedy = text("%skill -KILL %d", sudo, pid);
    assert_has(outcome.err, text("process mark (%d) is remaining", pid));
    assert_has(outcome.err, why);
    assert_has(outcome.err, remedy);
    assert_json("r.json", ".release | .verified == false and .by == null");
    assert_json("r.json",
                "[.release.resources[] | select(.state != \"removed\") | del(.detail, .argv, .cwd, "
                ".age_ms, .ports)] == "
                "[{kind: \"process\", id: \"%d\", name: \"mark\", state: \"remaining\", "
                "remedy: \"%s\"}]",
                pid, remedy);
}

/* Only the test's own account can reach the folder that holds this copy. */
static void make_setuid_switch(void)
{
    ok_as_root("install -o 4242 -m 4755 \"$(command -v setpriv)\" ../switch"
               " && chmod 777 . && chmod 750 ..");
    require("../switch --reuid 4242 true", "needs setuid programs to work in /tmp");
}

E2E_USER(unkillable, another_users_process_is_remaining_and_the_rest_is_dead)
{
    make_setuid_switch();
    struct job *job = start("exec " RUN "-- sh -c "
                            "'../switch --reuid 4242 mark a & stubborn mark b & read -r _'");
    pid_t changed = wait_alive("a");
    wait_alive("b");
    job_close_input(job);
    assert_reported(job_exits(job, 123), changed, "sudo ", "another user");
    assert_dead("b");
    assert_alive("a");
    assert_has(exits(123, "custody sweep 2>&1").out, text("sudo kill -KILL %d", changed));
}

E2E_USER(unkillable, a_command_that_changed_user_does_not_outlast_the_timeout)
{
    make_setuid_switch();
    struct job *job = start("exec " RUN "--timeout 1 -- ../switch --reuid 4242 mark a");
    pid_t changed = wait_alive("a");
    assert_reported(job_exits(job, 123), changed, "sudo ", "another user");
    assert_json("r.json", ".ended_by == \"timeout\" and .exit_code == null");
}

E2E_USER(unkillable, a_child_of_another_users_process_is_still_killed)
{
    make_setuid_switch();
    struct job *job = start("exec " RUN "-- ../switch --ruid 65534 bash -pc "
                            "'setpriv --reuid 65534 stubborn mark b & "
                            "exec setpriv --reuid 4242 mark a'");
    pid_t changed = wait_alive("a");
    wait_alive("b");
    job_signal(job, SIGTERM);
    assert_reported(job_exits(job, 123), changed, "sudo ", "another user");
    assert_dead("b");
}

static void remove_freezer(void)
{
    sh("echo THAWED >$FREEZER/freezer.state; xargs -r kill -KILL <$FREEZER/tasks");
    wait_until("rmdir $FREEZER");
    sh("custody sweep");
}

/* Unlike its successor, the first version of the freezer holds a process even against KILL. */
static void assert_stuck_process_is_reported(const char *mode, int later_sweep)
{
    require("test -w " FREEZERS "/tasks", "needs the cgroup v1 freezer");
    need_mode(mode);
    setenv("FREEZER", output("mktemp -d " FREEZERS "/custody-test.XXXXXX"), 1);
    defer(remove_freezer);
    struct job *job = start("exec " RUN "--contain %s --cleanup 'touch cleaned' -- sh -c "
                            "'(echo 0 >$FREEZER/tasks; exec mark a) & stubborn mark b & read -r _'",
                            mode);
    wait_alive("a");
    wait_alive("b");
    pid_t stuck = (pid_t)strtol(output("cat $FREEZER/tasks"), NULL, 10);
    ok("echo FROZEN >$FREEZER/freezer.state");
    wait_until("grep -qx FROZEN $FREEZER/freezer.state");

    job_close_input(job);
    assert_reported(job_exits(job, 123), stuck, "", "stuck in the kernel");
    assert_alive("a");
    assert_dead("b");
    ok("test -e cleaned");

    ok("echo THAWED >$FREEZER/freezer.state");
    wait_dead("a");
    exits(later_sweep, "custody sweep");
}

E2E_ROOT(unkillable, a_stuck_process_in_a_cgroup)
{
    assert_stuck_process_is_reported("cgroup", 0);
    assert_journal_empty();
}

E2E_ROOT(unkillable, a_stuck_process_under_a_subreaper)
{
    assert_stuck_process_is_reported("subreaper", 123);
}

E2E_ROOT(unkillable, a_stuck_process_in_a_pid_namespace)
{
    assert_stuck_process_is_reported("pidns", 0);
    assert_journal_empty();
}
