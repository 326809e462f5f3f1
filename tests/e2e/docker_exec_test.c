/* What `docker exec` leaves in a container that is not the run's, and what a build leaves. */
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

E2E_ROOT(docker_exec, a_daemon_is_noticed_among_the_hosts_pids)
{
    need_engine();
    ok("docker run -d --network none --pid host --name other-$TAG $IMAGE");
    struct job *run = hold("docker exec -d other-$TAG sh -c 'setsid sleep 783; :'", "sleep 783");
    ok("docker exec -d other-$TAG sleep 704");
    ok("setsid -f mark bystander");
    wait_alive("bystander");
    wait_until(TOP " | grep 'sleep 704'");
    finish(run, 0, "removed");
    assert_lacks(output(TOP), "sleep 783");

    run = hold("docker exec other-$TAG setsid sh -c 'setsid sleep 784 >&- 2>&- &'", "sleep 784");
    wait_until("! " TOP " | grep setsid");
    finish(run, 123, "unknown");
    assert_json("r.json",
                "[.release.resources[] | select(.kind == \"exec\") | .name] == [\"sleep\"]");
    ok(TOP " | grep -cE ':[0-9]+ +sleep (704|784)$' | grep -x 2");
    assert_alive("bystander");
    ok("docker kill other-$TAG && custody sweep");
    assert_journal_empty();
}

static void start_private_engine(void)
{
    require("type dockerd", "needs dockerd");
    enter_private_machine();
    setenv("DOCKER_HOST", "unix:///run/docker.sock", 1);
    write_file("daemon.conf", "{}");
    start_own_engine("dockerd --config-file daemon.conf --data-root /run/store --storage-driver vfs"
                     " --bridge none --iptables=false --live-restore");
}

E2E_ROOT(docker_exec, one_that_a_restarted_engine_forgot_is_ended_or_from_an_old_entry_unknown)
{
    start_private_engine();
    start_stranger();
    struct job *run = hold("docker exec -d other-$TAG sleep 781", "sleep 781");
    struct job *old = start("exec custody run --docker --docker-shared -- sh -c "
                            "'docker exec -d other-$TAG sleep 785; exec mark old'");
    wait_alive("old");
    const char *id = orphan_run(old, "old");
    ok("sed -i -E 's/(\"exec\":\"[0-9a-f]+) [^\"]*/\\1/' $CUSTODY_STATE_DIR/%s.run", id);
    restart_own_engine();
    assert_has(output(TOP), "sleep 781");
    finish(run, 0, "removed");
    assert_lacks(output(TOP), "sleep 781");

    assert_has(exits(123, "custody sweep").err, "may stem from the run's `docker exec`");
    assert_has(output(TOP), "sleep 785");
    ok("docker restart -t 0 other-$TAG && docker exec other-$TAG sh -c 'sleep 705 >&- 2>&- &'");
    ok("custody sweep");
    assert_journal_empty();
}

/* No real step can be made to outlast its build, so a process is given the cgroup file of one. */
static struct job *start_step(const char *mark, int number)
{
    struct job *step = start("exec mark %s", mark);
    ok("printf '0::/docker/buildkit/%%025d\\n' %d >%s.cgroup && mount --bind %s.cgroup "
       "/proc/%d/cgroup",
       number, mark, mark, wait_alive(mark));
    return step;
}

E2E_ROOT(docker_exec, a_build_step_that_outlasts_the_wait_is_unknown_until_it_ends)
{
    enter_private_machine();
    fake_engine("engine", "");
    start_step("earlier", 1);
    ok("echo trickle:/build >engine/quirks");
    struct job *run =
        start("exec " RUN "sh -c 'curl -siN -X POST --unix-socket ${DOCKER_HOST#unix://} "
              "http://localhost/build?version=2 & read -r _ || true'");
    job_first_line(run);
    struct job *step = start_step("step", 2);
    job_close_input(run);
    job_exits(run, 123);
    assert_json(
        "r.json",
        "[.release.resources[] | select(.id | startswith(\"0000\")) | [.kind, .state, .id[-1:]]]"
        " == [[\"build\", \"unknown\", \"2\"]]");
    assert_alive("step");
    job_signal(step, SIGKILL);
    job_wait(step);
    start_step("later", 3);
    ok("custody sweep");
    assert_journal_empty();
}

E2E_ROOT(docker_exec, only_an_interrupted_build_rests_on_the_word_of_an_engine_out_of_sight)
{
    need_plugin("buildx");
    const char *apart = "unshare --pid --fork --mount-proc custody run --docker --docker-shared "
                        "--grace 0 --receipt r.json";
    ok("printf '%%s\\n' \"FROM $IMAGE\" \"RUN : $TAG\" >short");
    ok("printf '%%s\\n' \"FROM $IMAGE\" \"RUN sleep 600; : step-$TAG\" >long");
    ok("%s --require-proof -- docker buildx build --network none -o type=cacheonly - <short",
       apart);
    assert_json("r.json", ".release.by == \"removal\"");

    struct job *run =
        start("exec %s -- sh -c 'docker buildx build --network none - <long & read line'", apart);
    wait_until("pgrep -f \"^/bin/sh .*step-$TAG\"");
    job_write(run, "end\n");
    job_exits(run, 0);
    assert_json("r.json", ".release.by == \"provider\"");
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
