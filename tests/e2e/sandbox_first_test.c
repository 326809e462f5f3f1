/* A Docker sandbox's only command. */
#include "tests/support/docker.h"

#define BOX "custody sandbox docker --network none --image $IMAGE "
#define CONTAINER "docker ps -aq --filter label=custody.sandbox=custody-$RUN"

static void prepare(void)
{
    set_deadline(90);
    need_engine();
}

E2E(sandbox_first, output_is_whole)
{
    prepare();
    ok("head -c 2000000 /dev/urandom >data");
    ok(BOX
       "--mount-cwd -- sh -c 'cat data; cat data >&2' >out 2>err; cmp data out && cmp data err");
    ok("head -c 900000 data >part && " BOX "--mount-cwd -- cat part | cmp - part");
    exits(141, BOX "-- yes | head -n 1");
    assert_journal_empty();
}

E2E(sandbox_first, the_command_does_not_notice_what_started_it)
{
    prepare();
    struct outcome outcome = exits(3, BOX "-- sh -c 'sleep 600 & grep SigIgn /proc/self/status; "
                                          "trap \"\" TERM; kill 0; exit 3'");
    cr_assert_str_eq(outcome.out, "SigIgn:\t0000000000000000\n");
    cr_assert_str_empty(exits(137, BOX "-- sh -c 'kill -9 $$'").err);
    exits(127, BOX "-- missing");
    setenv("ODD", "-n 'a' \"$(echo b)\" \\0101 %s *\n\xC3\xA9\n", 1);
    ok(BOX "--env ODD -- sh -c 'printf %%s \"$ODD$1\"' sh \"$ODD\"$'\\x81\\xff' >out && "
           "printf '%%s%%s\\x81\\xff' \"$ODD\" \"$ODD\" | cmp - out");
}

E2E(sandbox_first, arguments_stay_text)
{
    prepare();
    struct outcome outcome =
        exits(0, BOX "-- printf '[%%s]' '' end $'\\nend\\n' '$(exit 1)' '*' ' a  b ' '\\'");
    cr_assert_str_eq(outcome.out, "[][end][\nend\n][$(exit 1)][*][ a  b ][\\]");
}

static struct job *start_box(const char *options, const char *script)
{
    struct job *job = start("exec " BOX "%s -- sh -c '%s' </dev/null", options, script);
    setenv("RUN", job_first_line(job), 1);
    ok(CONTAINER " | grep .");
    return job;
}

E2E(sandbox_first, a_signal_reaches_the_command_and_variables_stay_out_of_the_engine)
{
    prepare();
    setenv("PRIVATE", "hunter2hunter2", 1);
    struct job *job = start_box("--grace 60 --env PRIVATE",
                                "trap \"exit 9\" TERM; echo $CUSTODY_RUN; sleep 600 & wait");
    assert_lacks(output("docker inspect custody-$RUN; ps -eww -o args"), "hunter2hunter2");
    job_signal(job, SIGTERM);
    job_exits(job, 9);
    cr_assert_str_empty(output(CONTAINER));
}

/* By name, /proc has pid 100 long before the shell's. */
E2E(sandbox_first, a_shell_gets_its_signal_before_its_child_dies_of_one)
{
    prepare();
    struct job *job = start_box("--grace 60", "trap \"exit 9\" TERM; for i in $(seq 100); do "
                                              "sleep 600 & [ $! -lt 100 ] || break; done; "
                                              "echo $CUSTODY_RUN; wait $!; exit 0");
    job_signal(job, SIGTERM);
    job_exits(job, 9);
}

E2E(sandbox_first, the_container_ends_when_every_local_process_is_killed)
{
    prepare();
    struct job *job = start_box("", "trap \"\" TERM; echo $CUSTODY_RUN; exec sleep 600");
    ok("all=%d; for i in 1 2 3; do all=$all,$(pgrep -d , -P $all); done; "
       "all=$(tr , '\\n' <<<$all | sort -u); kill -STOP $all && kill -KILL $all",
       job->pid);
    wait_until("test -z \"$(" CONTAINER ")\"");
    ok("custody sweep");
    assert_journal_empty();
}
