/* custody batch: what a trial can use, and that none meets the remains of another. */
#include <unistd.h>

#include "tests/support/agentenv.h"
#include "tests/support/batch.h"
#include "tests/support/cloud.h"
#include "tests/support/modes.h"

#define UNVERIFIED_SECOND                                                                          \
    "{\"command\": \"true\"}\n"                                                                    \
    "{\"command\": \"true\", \"cleanup\": \"test -e mended\"}\n"                                   \
    "{\"command\": \"true\"}\n"

E2E_BOTH(batch_trials, each_has_its_variables_a_private_tmpdir_and_no_input)
{
    write_file("t", "echo $CUSTODY_TRIAL $CUSTODY_SLOT $(ls -A $TMPDIR; stat -c %a $TMPDIR; cat);"
                    " touch $TMPDIR/left\n");
    ok("echo typed | " BATCH "--repeat 2 t");
    cr_assert_str_eq(output("cat o/logs/*"), "1 0 700\n1 0 700");
    assert_batch_left_nothing();
}

E2E(batch_trials, a_helper_is_held_up_for_each)
{
    write_file("t", "{\"command\": \"echo $CUSTODY_HANDSHAKE_URL\"}\n"
                    "{\"command\": [\"sh\", \"-c\", \"exit 3\"]}\n"
                    "{\"command\": \"touch ran\", \"helper\": \"echo broken >&2\"}\n"
                    "{\"command\": \"echo ${CUSTODY_HANDSHAKE-none}\", \"helper\": null}\n");
    write_file("helper", "echo '{\"url\": \"u'$CUSTODY_TRIAL'\"}'; exec mark h cat\n");
    exits(1, BATCH "--helper 'sh helper' --require url t");
    assert_results("map(.exit_status) == [0, 3, 122, 0] and all(.leaks == {})");
    assert_results(".[2].stderr.tail == \"broken\\n\"");
    cr_assert_str_eq(batch_log(0, "stdout"), "u1\n");
    cr_assert_str_eq(batch_log(3, "stdout"), "none\n");
    assert_dead("h");
    ok("test ! -e ran");
    assert_batch_left_nothing();
}

E2E(batch_trials, a_local_sandbox_and_a_pid_namespace)
{
    need_mode("pidns");
    write_file("t", "{\"command\": \"echo $CUSTODY_TRIAL; exit 4\", \"sandbox\": \"local\"}\n"
                    "{\"command\": \"mark a & await a\", \"contain\": \"pidns\"}\n");
    exits(1, BATCH "t");
    assert_results(".[0].exit_status == 4 and .[1].containment == \"pidns\"");
    cr_assert_str_eq(batch_log(0, "stdout"), "1\n");
    assert_dead("a");
    assert_batch_left_nothing();
}

E2E(batch_trials, each_gets_a_docker_sandbox_of_its_own)
{
    need_engine();
    write_file("t",
               "mkdir /mine && touch ${TMPDIR:-/tmp}/x && echo $CUSTODY_REPEAT && hostname >&2\n");
    ok(BATCH "--sandbox docker --image $IMAGE --repeat 2 t");
    cr_assert_str_eq(batch_log(1, "stdout"), "2\n");
    assert_results("all(.leaks == {} and (.release.scope | index(\"sandbox\")))");
    assert_not_in_docker("container", output("jq -rs '.[0].stderr.tail' " RESULTS));
    assert_batch_left_nothing();
}

E2E(batch_trials, jobs_are_spread_over_a_cloud_services_sandboxes)
{
    setenv("DAYTONA_API_URL", text("%s/api", fake_cloud("daytona", "")), 1);
    setenv("DAYTONA_API_KEY", "key-of-acme", 1);
    write_file("t", "echo $CUSTODY_TRIAL\necho $CUSTODY_TRIAL\n");
    ok(BATCH "--sandbox daytona --jobs 2 t");
    cr_assert_str_eq(output("cat o/logs/*.stdout | xargs"), "1 2");
    cr_assert_str_eq(fake_state("map(.state) | join(\" \")"), "destroyed destroyed");
    assert_batch_left_nothing();
}

E2E(batch_trials, an_agentenv_bundle_is_held_up)
{
    need_agentenv();
    without_engine();
    ok("mkdir -p bare/tasks");
    write_file("bare/tasks/smoke.json",
               "[{\"id\": \"box\", \"type\": \"deploy_sandbox\", \"sandbox_name\": \"box\","
               "\"sandbox_mode\": \"vm\", \"exposed_ports\": [8000]}]");
    ok("echo 'test -n \"$CUSTODY_HANDSHAKE\"' | " BATCH "--agentenv bare -");
    assert_results(".[0].handshake.status == \"ok\"");
    assert_journal_empty();
}

E2E(batch_trials, a_limit_is_its_own_outcome_and_binds_no_later_trial)
{
    require("custody run --cpu-time 1s -- true", "CPU time cannot be limited here");
    write_file("t", "{\"command\": \"while :; do :; done\", \"cpu_time\": \"200ms\"}\n"
                    "{\"command\": \"true\"}\n");
    exits(1, BATCH "t");
    assert_results("map(.outcome) == [\"limit\", \"passed\"] and .[1].usage.cpu_ms < 200");
}

E2E(batch_trials, an_unverified_release_stops_the_batch_and_its_resume)
{
    write_file("t", UNVERIFIED_SECOND);
    const char *said = exits(123, BATCH "--retries 1 t").err;
    assert_has(said, "t, line 2: the release of run");
    assert_has(said, "remedy: ");
    assert_results("map(.outcome) == [\"passed\", \"unverified\"]");
    assert_has(exits(123, BATCH "--resume t").err, "not verified");
    assert_results("length == 2");
    exits(1, "touch mended; " BATCH "--resume t");
    assert_results("length == 3 and all(.tainted | not)");
    assert_batch_left_nothing();
}

E2E(batch_trials, keep_going_marks_the_later_results)
{
    write_file("t", UNVERIFIED_SECOND);
    assert_has(exits(123, BATCH "--keep-going t").out, "tainted");
    assert_results("map(.tainted) == [false, false, true]");
    exits(123, "echo '{\"command\": \"true\"}' >>t; " BATCH "--keep-going --resume t");
    assert_results(".[3].tainted");
}

E2E(batch_trials, custody_stop_fails_one_trial_and_no_other)
{
    write_file("t", "echo $CUSTODY_RUN >run; mark a\ntrue\n");
    struct job *batch = start("exec " BATCH "t");
    wait_alive("a");
    ok("custody stop $(cat run)");
    job_exits(batch, 1);
    assert_results(
        "map([.outcome, .ended_by]) == [[\"failed\", \"stop\"], [\"passed\", \"exit\"]]");
}

/* What a trial sees of itself and of its worker. The worker is looked at once it is waiting. */
#define LOOK                                                                                       \
    "until grep -q '^State:.S' /proc/$PPID/status; do :; done\n"                                   \
    "echo $PPID; pwd; umask; ls /proc/self/fd; env | grep -v -e ^CUSTODY_ -e ^TMPDIR= | cksum\n"   \
    "for p in self $PPID; do\n"                                                                    \
    "    grep -E '^(Sig(Ign|Cgt)|ShdPnd|[UG]id|Cap|NoNew|Cpus_)' /proc/$p/status\n"                \
    "    grep -v locks /proc/$p/limits; readlink /proc/$p/cwd\n"                                   \
    "done\n"                                                                                       \
    "grep SigBlk /proc/self/status; ls /proc/$PPID/fd; grep VmData /proc/$PPID/status "            \
    ">&2\n"

/* Memory is for the sanitized build to judge, when the worker exits. */
E2E_BOTH(batch_trials, nothing_carries_over_in_a_worker)
{
    write_file("look", LOOK);
    write_file("ends", "{\"command\": \". ./look\"}\n");
    write_file("mess",
               "{\"command\": \"echo $S; echo $S >&2\", \"cwd\": \"/\", \"env\": [\"S=a-secret\"],"
               " \"redact_env\": \"S\", \"no_new_privs\": true, \"clear_env\": true}\n"
               "{\"command\": [\"no-such-program\"]}\n"
               "{\"command\": \"true\", \"cwd\": \"absent\"}\n"
               "{\"command\": \"exec sleep 60\", \"timeout\": \"5ms\"}\n"
               "{\"command\": \"setsid sleep 60 & kill -USR2 $PPID\", \"receipt\": \"r.json\"}\n"
               "{\"command\": \"true\", \"owner\": \"parent\", \"contain\": \"subreaper\"}\n");
    write_file("last", "{\"command\": \"true\", \"cleanup\": \"true\"}\n");
    exits(1, "cat ends mess mess mess last ends | " BATCH "-");
    write_file("first-look", batch_log(0, "stdout"));
    write_file("last-look", batch_log(-1, "stdout"));
    ok("diff first-look last-look");
    assert_batch_left_nothing();
}

E2E(batch_trials, a_stop_that_came_too_late_does_not_end_the_next_trial)
{
    /* The second slot is idle from its two results until the first one's warm-up ends. */
    write_file("t", "await go\necho $PPID >worker\n");
    struct job *batch = start("exec " BATCH "--jobs 2 --warmup 1 --repeat 2 t");
    wait_until("test $(wc -l <" RESULTS ") = 2");
    process_signal(process_open((pid_t)strtol(read_file("worker"), NULL, 10)), SIGRTMAX - 2);
    ok("touch go");
    job_exits(batch, 0);
    assert_results("map(select(.id == \"1\").slot) | sort == [0, 1]");
}

E2E(batch_trials, a_thousand_that_leak_one_port_all_pass)
{
    need_engine();
    need_mode("auto");
    set_deadline(240);
    /* An address of this test's own, so that no other program has the port. */
    pid_t self = getpid();
    setenv("AT", text("127.%d.%d.%d 21080", 1 + (self >> 16), self >> 8 & 255, self & 255), 1);
    ok("custody run -- sh -c 'port-daemon $AT && ! port-daemon $AT'");
    write_file("make", "range(1000) | if . % 333 > 0 then {command: \"port-daemon $AT\"} else"
                       " {docker: true, docker_shared: true, command: \"port-daemon $AT && docker "
                       "run -d --name $TAG"
                       " --network none $IMAGE\"} end");
    ok("jq -ncf make | " BATCH "--linger 0 -");
    assert_results("length == 1000 and all(.outcome == \"passed\" and .leaks.process == 1)");
    assert_results("map(select(.leaks.container == 1)) | length == 4");
    assert_not_in_docker("container", "$TAG");
    assert_batch_left_nothing();
    assert_no_cgroup_left();
    exits(1, "grep -v -x $$ \"$CGROUP/cgroup.procs\" | xargs -I{} cat /proc/{}/comm 2>/dev/null |"
             " grep -e custody -e port-daemon");
    ok("custody run -- port-daemon $AT");
}
