#include "tests/support/modes.h"

#include <string.h>
#include <unistd.h>

#include "tests/support/internal.h"

static const char *home;

static void leave_cgroup(void)
{
    write_file(text("%s/cgroup.procs", home), "0");
    kill_descendants();
    ok_as_root("find \"$CGROUP\" -depth -type d -delete");
}

static void enter_cgroup(void)
{
    require("findmnt -t cgroup2", "needs a cgroup v2 hierarchy");
    home =
        output("findmnt -fnt cgroup2 -o TARGET | tr -d '\\n'; sed -n s/^0:://p /proc/self/cgroup");
    const char *own = text("%s/custody-test.%d", home, getpid());
    setenv("CGROUP", own, 1);
    ok_as_root("mkdir \"$CGROUP\" && chown %s \"$CGROUP\"{,/cgroup.procs}", output("id -u"));
    defer(leave_cgroup);
    write_file(text("%s/cgroup.procs", own), "0");
}

void need_mode(const char *mode)
{
    if (strcmp(mode, "pidns") == 0)
        require("unshare -pf --mount-proc true || unshare -rpf --mount-proc true",
                "needs PID namespaces");
    else if (strcmp(mode, "subreaper") != 0 && !home)
        enter_cgroup();
}

void assert_no_cgroup_left(void)
{
    if (home)
        cr_assert_str_empty(output("find \"$CGROUP\" -mindepth 1 -type d"));
}

/* The keeper is the front's youngest child. */
struct process keeper_of(const struct job *job)
{
    const char *look =
        text("custody ps --json | jq -e '.[] | select(.pid == %d).keeper_pid'", job->pid);
    wait_until("%s", look);
    const char *keeper = output("%s", look);
    return process_open((pid_t)strtol(keeper, NULL, 10));
}

void kill_both(struct job *job)
{
    struct process keeper = keeper_of(job);
    job_signal(job, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", job->pid);
    process_signal(keeper, SIGKILL);
    process_wait_dead(keeper);
    job_signal(job, SIGKILL);
    job_wait(job);
}

/* A real reboot takes the cgroups with it. Here the harness does, by the copies of the entries. */
void pretend_reboot(void)
{
    ok("cd \"$CUSTODY_STATE_DIR\" && cp *.run '%s' && sed -i '1s/\"boot\":\"/&0/' *.run",
       private_path(""));
}
