/* A correct job stays correct in a sandbox: what is finishing finishes, and signals are as asked.
 */
#include "tests/support/docker.h"
#include "tests/support/remote.h"

#define BOX "custody sandbox $BOX "

#define ON_BOTH(name)                                                                              \
    static void name(void);                                                                        \
    E2E(sandbox_linger, name##_in_docker)                                                          \
    {                                                                                              \
        set_deadline(90);                                                                          \
        need_engine();                                                                             \
        setenv("BOX", output("echo docker --network none --image $IMAGE"), 1);                     \
        name();                                                                                    \
    }                                                                                              \
    E2E(sandbox_linger, name##_over_ssh)                                                           \
    {                                                                                              \
        set_deadline(90);                                                                          \
        need_remote(false);                                                                        \
        setenv("BOX", output("echo ssh $THERE --cwd $PWD"), 1);                                    \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

ON_BOTH(what_is_finishing_finishes)
{
    cr_assert_str_eq(output(BOX "-- sh -c 'echo late | { sleep 1; cat; } &'"), "late");
    cr_assert_str_eq(
        output("echo fed | " BOX
               "-- sh -c 'cat | { sleep 0.5; cat; }; echo late | { sleep 0.5; cat; } &'"),
        "fed\nlate");
    cr_assert_str_eq(output(BOX "-- sh -c 'seq 200000 | gzip &' | gunzip | tail -n 1"), "200000");
}

ON_BOTH(a_reader_that_is_cut_off_is_named_and_a_daemon_is_not_awaited)
{
    assert_has(exits(124, BOX "--linger 0.4 -- sh -c 'echo late | sleep 600 &'").err,
               "sleep (pid ");
    exits(0, BOX "--linger 10m -- sh -c 'true | sleep 900 >/dev/null 2>&1 &'");
}

ON_BOTH(lost_output_is_not_a_success)
{
    exits(141, BOX "-- echo lost >/dev/full");
}

ON_BOTH(signals_are_passed_and_replaced)
{
    struct job *job = start("exec " BOX "--grace 60 --pass-signal HUP --stop-signal USR1 -- sh -c '"
                            "trap \"echo reloaded\" HUP; trap \"exit 9\" USR1; sleep 600 & "
                            "echo up; while kill -0 $!; do wait; done; exit 1' >out");
    wait_until("grep -q up out");
    job_signal(job, SIGHUP);
    wait_until("grep -q reloaded out");
    job_signal(job, SIGTERM);
    job_exits(job, 9);
}

E2E(sandbox_linger, a_hold_passes_and_replaces_signals)
{
    struct job *hold =
        start("exec custody sandbox local --hold --pass-signal HUP --stop-signal USR1");
    write_file("held", job_first_line(hold));
    struct job *job = start("exec custody exec $(jq -r .run held) -- sh -c '"
                            "trap \"echo reloaded\" HUP; trap \"exit 9\" USR1; sleep 600 & "
                            "echo up; while kill -0 $!; do wait; done; exit 1' >out");
    wait_until("grep -q up out");
    job_signal(hold, SIGHUP);
    wait_until("grep -q reloaded out");
    job_signal(job, SIGTERM);
    job_exits(job, 9);
    job_close_input(hold);
    job_exits(hold, 0);
}
