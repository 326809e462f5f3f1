/* A look that fails for want of memory or descriptors is no answer. `make faults` tries every call;
 * these are the ones that once went wrong. */
#include "tests/support/modes.h"

static const char *failing(const char *calls, const char *error)
{
    require("strace -o /dev/null true", "strace cannot trace here");
    return text("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o /dev/null "
                "-e inject=%s:error=%s",
                calls, error);
}

E2E_ROOT(shortage, a_sweep_that_cannot_look_at_a_cgroup_does_not_verify)
{
    need_mode("cgroup");
    need_mode("pidns");
    struct job *job = start("exec custody run --receipt r.json --contain pidns -- mark a");
    wait_alive("a");
    kill_both(job);
    wait_dead("a");
    const char *cgroup = output("jq -rs 'map(.meter // empty)[0]' \"$CUSTODY_STATE_DIR\"/*.run");
    exits(123, "%s custody sweep", failing("statfs", "ENOMEM"));
    ok("test -d '%s'", cgroup);
    ok("custody sweep && test ! -e '%s'", cgroup);
}

E2E(shortage, a_run_does_not_start_without_the_machines_identity)
{
    struct outcome run =
        exits(125, "%s -P /proc/sys/kernel/random/boot_id custody run -- touch ran",
              failing("openat", "EMFILE"));
    assert_has(run.err, "cannot identify this machine: Too many open files");
    ok("test ! -e ran");
    assert_journal_empty();
}

E2E_ROOT(shortage, a_run_does_not_start_in_a_cgroup_that_no_sweep_would_know)
{
    need_mode("cgroup");
    struct outcome run = exits(125,
                               "%s -P /sys/fs/cgroup -P /sys/fs/cgroup/unified "
                               "custody run --contain cgroup -- touch ran",
                               failing("%%stat", "ENOMEM"));
    assert_has(run.err, "cannot look at /sys/fs/cgroup");
    ok("test ! -e ran");
    assert_no_cgroup_left();
}

E2E(shortage, the_end_of_a_hold_is_not_lost_on_its_way_to_the_keeper)
{
    struct job *job = start("%s custody helper --receipt r.json -- mark a sh -c 'echo {}; cat'",
                            failing("sendto", "ENOMEM"));
    job_first_line(job);
    assert_alive("a");
    job_close_input(job);
    job_exits(job, 0);
    assert_dead("a");
    assert_json("r.json", ".release.verified");
}
