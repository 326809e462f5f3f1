/* What `docker exec` leaves in a container that is not the run's. */
#include "tests/support/own_engine.h"

#define RUN "custody run --docker --docker-shared --receipt r.json -- "
#define TOP "docker top other-$TAG"

static void start_stranger(void)
{
    ok("docker run -d --network none --name other-$TAG $IMAGE");
}

/* Runs the line under custody, and holds the run open until `awaited` shows in the container. */
static struct job *hold(const char *line, const char *awaited)
{
    write_file("job.sh", text("%s\necho started; read -r _ || true\n", line));
    struct job *run = start("exec " RUN "sh job.sh");
    job_first_line(run);
    wait_until(TOP " | grep -E ':[0-9]+ +%s$'", awaited);
    return run;
}

static void finish(struct job *run, int status, const char *state)
{
    job_close_input(run);
    job_exits(run, status);
    assert_json("r.json", "any(.release.resources[]; .kind == \"exec\" and .state == \"%s\")",
                state);
}

E2E_ROOT(docker_exec, orphans_are_ended_and_a_strangers_stay)
{
    need_engine();
    start_stranger();
    ok("docker exec other-$TAG sh -c 'sleep 701 >&- 2>&- &'");
    struct job *run = hold("docker exec other-$TAG sh -c 'sleep 776 >&- 2>&- &'\n"
                           "docker exec other-$TAG sh -c '(sleep 777 &); setsid sleep 778; :' &",
                           "sleep 778");
    ok("docker exec -d other-$TAG sh -c '(sleep 702 &); sleep 703'");
    wait_until(TOP " | grep -cE ':[0-9]+ +sleep (77[678]|70[123])$' | grep -x 6");
    finish(run, 0, "removed");
    assert_lacks(output(TOP), "sleep 77");
    ok(TOP " | grep -cE ':[0-9]+ +sleep 70[123]$' | grep -x 3");
}

E2E_ROOT(docker_exec, a_daemon_of_no_known_origin_is_unknown)
{
    need_engine();
    start_stranger();
    finish(
        hold("docker exec other-$TAG sh -c 'setsid sleep 779 >&- 2>&- & sleep 0.2'", "sleep 779"),
        123, "unknown");
    assert_has(output(TOP), "sleep 779");
    ok("docker kill other-$TAG && custody sweep");
    assert_journal_empty();
}

E2E_ROOT(docker_exec, one_that_a_restarted_engine_forgot_is_ended)
{
    require("type dockerd", "needs dockerd");
    enter_private_machine();
    setenv("DOCKER_HOST", "unix:///run/docker.sock", 1);
    write_file("daemon.conf", "{}");
    start_own_engine("dockerd --config-file daemon.conf --data-root /run/store --storage-driver vfs"
                     " --bridge none --iptables=false --live-restore");
    start_stranger();
    struct job *run = hold("docker exec -d other-$TAG sleep 781", "sleep 781");
    restart_own_engine();
    assert_has(output(TOP), "sleep 781");
    finish(run, 0, "removed");
    assert_lacks(output(TOP), "sleep 781");
}

E2E_ROOT(docker_exec, an_orphan_that_proc_does_not_show_is_remaining)
{
    need_engine();
    start_stranger();
    const char *apart = "unshare --pid --fork --mount-proc " RUN "docker exec other-$TAG";
    ok("%s true", apart);
    exits(123, "%s sh -c 'sleep 782 >&- 2>&- &'", apart);
    assert_json("r.json",
                "any(.release.resources[]; .kind == \"exec\" and .state == \"remaining\")");
    assert_has(output(TOP), "sleep 782");
}
