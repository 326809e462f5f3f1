/* --owner: the run ends when another process does. */
#include "tests/support/harness.h"

E2E_BOTH(owner, two_levels_up)
{
    struct job *owner =
        start("(custody run --owner $$ --receipt r.json -- mark a; touch done) & wait");
    wait_alive("a");
    /* It is not reaped here, so custody must take a zombie for dead. */
    job_signal(owner, SIGKILL);
    ok("await done");
    assert_dead("a");
    assert_json("r.json", ".ended_by == \"owner\" and .release.verified");
}

E2E(owner, parent)
{
    struct job *owner = start("custody run --owner parent --receipt r.json -- mark a & wait");
    wait_alive("a");
    job_signal(owner, SIGKILL);
    ok("await r.json");
    assert_dead("a");
    assert_json("r.json", ".ended_by == \"owner\"");
}

E2E(owner, there_is_none_by_default)
{
    ok("custody run --receipt r.json -- sh -c 'mark a await go' & await a");
    assert_alive("a");
    ok("touch go && await r.json");
    assert_json("r.json", ".ended_by == \"exit\" and .exit_code == 0");
}

E2E(owner, its_death_stops_a_helper_politely)
{
    struct job *owner = start("exec sleep 120");
    struct job *job = start(
        "exec custody helper --owner %d --receipt r.json -- fake-helper --say {}", owner->pid);
    job_first_line(job);
    job_signal(owner, SIGKILL);
    job_exits(job, 0);
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_json("r.json", ".ended_by == \"owner\"");
}

E2E(owner, dead_before_the_start)
{
    struct job *owner = start("exec sleep 120");
    struct process zombie = process_open(owner->pid);
    job_signal(owner, SIGKILL);
    process_wait_dead(zombie);
    cr_assert(sh("custody run --owner %d -- mark a", owner->pid).status != 0);
    ok("flock --nonblock a true");
    assert_journal_empty();
}

E2E(owner, dies_in_each_of_the_first_milliseconds)
{
    /* The sleep is the input here: it places the death, and nothing waits on it. */
    for (int ms = 0; ms <= 20; ms++) {
        struct outcome run = sh("sleep 0.%03d & custody run --owner $! -- mark a%d", ms, ms);
        cr_assert(run.status != 0 && run.status != 123, "status %d: %s", run.status, run.err);
        ok("flock --nonblock a%d true", ms);
    }
    assert_journal_empty();
}
