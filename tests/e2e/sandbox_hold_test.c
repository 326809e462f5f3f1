/* A hold's ports, and what happens when its sandbox is lost. */
#include "tests/support/batch.h"
#include "tests/support/docker.h"

#define DOCKER "docker --set Labels.$LABEL --image $IMAGE "
#define LOST ".ended_by == \"sandbox_lost\" and .error.code == \"ENOLINK\" and .release.verified"

static struct job *hold(const char *words)
{
    struct job *job = start("exec custody sandbox %s --hold --receipt hold.json", words);
    write_file("line", job_first_line(job));
    setenv("RUN", output("jq -r .run line"), 1);
    return job;
}

/* Each direction goes on to its own end, and the ports close with the hold. */
static void check_ports(const char *backend)
{
    struct job *server = start("exec port-talk serve");
    const char *inside = job_first_line(server);
    struct job *held = hold(text("%s --publish %s", backend, inside));
    const char *port = output("jq -r '.ports[\"%s\"]' line", inside);
    ok("port-talk %s 20", port);
    wait_until("grep -qx 'got 3000000' %s", server->out_path);
    cr_assert_str_eq(output("custody forward $RUN %s", inside), port);

    const char *second = output("custody forward $RUN %s", port);
    ok("port-talk %s 1", second);
    cr_assert_str_eq(output("custody forward $RUN %s", port), second);
    struct job *client =
        start("exec 3<>/dev/tcp/127.0.0.1/%s; printf s >&3; cat <&3; echo open; read", port);
    job_first_line(client);
    job_close_input(held);
    cr_assert_str_eq(job_exits(held, 0).err, "");
    exits(1, ": </dev/tcp/127.0.0.1/%s", second);
}

E2E(sandbox_hold, ports_over_a_link)
{
    need_engine();
    check_ports(DOCKER "--network host");
}

E2E(sandbox_hold, ports_of_a_local_sandbox)
{
    check_ports("local");
    assert_has(
        output("custody sandbox local --hold --publish 80 --exec 'echo $CUSTODY_HANDSHAKE_PORTS'"),
        "{\"80\":");
    assert_has(exits(125, "custody sandbox local --publish 80 -- true").err, "needs --hold");
    assert_has(exits(125, "custody sandbox local --hold --publish 80:80").err, "is not a port");
    assert_has(exits(125, "custody forward $RUN 65536").err, "is not a port");
}

E2E(sandbox_hold, receipt_tells_a_failed_start_from_a_hold_that_has_ended)
{
    hold("local");
    exits(125, "custody exec $RUN --receipt r.json --cwd /absent -- true");
    assert_json("r.json", ".ended_by == \"start_failed\" and .error.code == \"ENOENT\" and "
                          "(.error.message | contains(\"/absent\"))");
    exits(125, "custody exec $RUN --receipt r.json -- sh -c 'exit 125'");
    assert_json("r.json", ".ended_by == \"exit\" and .error == null");
    ok("custody stop $RUN");
    assert_has(exits(125, "custody exec $RUN --receipt r.json -- true").err, "no longer holds");
    assert_json("r.json", LOST);
    exits(125, "custody forward $RUN 80 --receipt r.json");
    assert_json("r.json", LOST);
    assert_journal_empty();
}

E2E(sandbox_hold, neither_a_slow_hold_nor_its_end_is_a_failure_of_the_command)
{
    struct job *held = hold("local --env API_TOKEN=quite-a-long-secret");
    const char *driver = output("pgrep -P $(pgrep -P %d)", held->pid);
    ok("kill -STOP %s", driver);
    exits(124, "custody exec $RUN --receipt r.json --timeout 0.1 -- touch quite-a-long-secret");
    ok("kill -CONT %s", driver);
    assert_json("r.json", ".ended_by == \"timeout\" and .release.verified");
    ok("! grep quite-a-long-secret r.json");

    struct job *job = start("exec custody exec $RUN --receipt r.json -- mark a");
    wait_alive("a");
    ok("custody stop $RUN");
    assert_has(job_exits(job, 125).err, "stopped holding its sandbox");
    assert_json("r.json", LOST);
    assert_dead("a");
}

E2E(sandbox_hold, loss_without_a_link_is_found_by_the_next_command)
{
    setenv("PUPPET", output("pwd"), 1);
    struct job *held = hold("puppet");
    assert_has(exits(125, "custody forward $RUN 80").err, "cannot honour --publish or custody");
    exits(137, "custody exec $RUN -- sh -c 'exit 137'");
    exits(125, "custody exec $RUN --receipt r.json -- sh -c 'rm box; exit 137'");
    assert_json("r.json", LOST);
    job_exits(held, 125);
    assert_json("hold.json", LOST);
}

E2E(sandbox_hold, loss_just_before_the_script_ends_is_reported)
{
    setenv("PUPPET", output("pwd"), 1);
    write_file("script", "custody exec $CUSTODY_RUN -- sh -c 'rm box; exit 137'; exit 0\n");
    exits(125, "custody sandbox puppet --hold --receipt r.json --exec '. ./script'");
    assert_json("r.json", LOST);
}

E2E(sandbox_hold, runner_that_reads_a_daemon_is_no_leftover)
{
    write_file("script", "custody exec $CUSTODY_RUN -- sh -c 'sleep 900 &' | cat\n");
    const char *said = ok("custody sandbox local --hold --exec '. ./script'").err;
    assert_has(said, "removed 1 process that");
}

E2E(sandbox_hold, batch_runs_a_trial_again_whose_sandbox_was_lost)
{
    setenv("PUPPET", output("pwd"), 1);
    write_file("once", "test -e again || { touch again; rm box; exit 137; }\n");
    ok(BATCH "--sandbox puppet once; test -e again");
    assert_results("length == 1 and .[0].outcome == \"passed\" and .[0].attempt == 1");
    write_file("always", "rm box; exit 137\n");
    assert_has(exits(125, "rm -r o; " BATCH "--sandbox puppet always").err, "sandbox is lost");
    assert_results("length == 0");
}

static void check_shell_of_each_user(void)
{
    ok("custody exec $RUN --shell -- 'cd /bin; WHO=first'");
    ok("custody exec $RUN --shell --user 1234 --cwd / -- 'WHO=second$WHO'");
    cr_assert_str_eq(output("custody exec $RUN --shell --user 1234 --cwd / -- 'echo $WHO'"),
                     "second");
    cr_assert_str_eq(output("custody exec $RUN --shell -- 'echo $WHO $PWD'"), "first /bin");
}

E2E_ROOT(sandbox_hold, each_local_user_has_a_shell_state)
{
    ok("chmod a+x $TMPDIR $TMPDIR/..");
    struct job *held = hold("local");
    check_shell_of_each_user();
    job_close_input(held);
    job_exits(held, 0);
}

E2E(sandbox_hold, container_without_a_network_answers_until_it_is_killed_and_lost)
{
    need_engine();
    struct job *held = hold(DOCKER "--network none");
    check_shell_of_each_user();
    const char *port = output("custody forward $RUN 8000");
    cr_assert_str_empty(sh("cat </dev/tcp/127.0.0.1/%s", port).out);
    struct job *server =
        start("exec custody exec $RUN --receipt r.json -- nc -ll -p 8000 -e echo hello");
    wait_until("grep -qx hello </dev/tcp/127.0.0.1/%s", port);

    ok("docker kill $(jq -r .sandbox line)");
    job_exits(server, 125);
    assert_json("r.json", LOST);
    job_exits(held, 125);
    assert_json("hold.json", LOST);
    exits(125, "custody cp --receipt r.json $RUN:/bin/sh -");
    assert_json("r.json", LOST);
    cr_assert_str_empty(output("docker ps -aq --filter label=$LABEL"));
}

E2E(sandbox_hold, connections_beyond_the_limit_on_processes_wait)
{
    need_engine();
    const char *inside = job_first_line(start("exec port-talk serve"));
    hold(DOCKER "--network host --pids 32");
    ok("port-talk %s 40", output("custody forward $RUN %s", inside));
}
