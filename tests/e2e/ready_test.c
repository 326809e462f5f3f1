/* --ready: holding a server that prints no handshake, and following it to its end. */
#include "tests/support/docker.h"

#define HELPER "custody helper --receipt r.json --fail-on-leak "

/* A stop that waited for the grace would outlast the test's deadline. */
#define PATIENT HELPER "--grace 10m "

static struct job *hold(const char *arguments)
{
    ok("rm -f a stopped server.pid daemon.pid");
    struct job *job = start("exec " PATIENT "%s", arguments);
    write_file("handshake", job_first_line(job));
    return job;
}

static void assert_stops_by(struct job *job, const char *signal)
{
    job_close_input(job);
    cr_assert_str_empty(job_exits(job, 0).err);
    cr_assert_str_eq(output("cat stopped"), signal);
    assert_json("r.json", ".release.verified");
}

static pid_t pid_in(const char *path)
{
    return (pid_t)strtol(output("cat %s", path), NULL, 10);
}

E2E_BOTH(ready, a_port_is_found_and_the_server_is_stopped_by_a_signal)
{
    struct job *job = hold("--ready listen --stop-signal INT -- mark a plain-server 0");
    assert_alive("a");
    assert_json("handshake", ".pid == %d and .url == \"http://127.0.0.1:\\(.port)\"",
                pid_in("server.pid"));
    ok(": </dev/tcp/127.0.0.1/$(jq .port handshake)");
    assert_stops_by(job, "SIGINT");
    assert_dead("a");
}

E2E(ready, all_checks_must_pass_before_exec)
{
    struct outcome run =
        exits(7, PATIENT "--ready socket=s --ready 'log=^serving (now|soon)$' --quiet "
                         "--exec 'test -S s && echo $CUSTODY_HANDSHAKE_PID; exit 7' "
                         "-- plain-server s");
    cr_assert_str_eq(run.out, text("%d\n", pid_in("server.pid")));

    run = exits(122, HELPER "--ready listen --ready socket=t --ready log=never "
                            "--handshake-timeout 200ms --exec 'touch ran' -- sleep 1000");
    assert_has(run.err, "not ready within 0.2s");
    assert_has(run.err, "--ready listen: no process of the run listens");
    assert_has(run.err, "--ready socket=t: nothing listens");
    assert_has(run.err, "--ready log=never: it has printed no");
    assert_json("r.json", ".handshake.status == \"timeout\"");
    ok("test ! -e ran");
}

E2E(ready, a_server_that_exits_first_fails_at_once)
{
    for (int status = 0; status < 2; status++) {
        struct outcome run = exits(122,
                                   HELPER "--ready listen --handshake-timeout 10m -- "
                                          "sh -c 'echo on stdout; echo on stderr >&2; exit %d'",
                                   status);
        assert_has(run.err, text("exited with status %d before it was ready", status));
        assert_has(run.err, "on stdout");
        assert_has(run.err, "on stderr");
    }
}

E2E(ready, a_stale_server_is_named_and_left_alone)
{
    struct job *stale = hold("--ready listen -- mark a plain-server 0");
    const char *port = output("jq .port handshake");
    const char *holder = text("(pid %d), which is not part of this run", pid_in("server.pid"));
    const char *commands[] = {text("-- plain-server %s", port),
                              "--handshake-timeout 200ms -- sleep 1000"};
    for (size_t i = 0; i < 2; i++)
        assert_has(
            exits(122, "custody helper --ready port=%s --exec true %s", port, commands[i]).err,
            holder);
    assert_alive("a");
    assert_stops_by(stale, "SIGTERM");
}

E2E(ready, a_wrapper_does_not_hide_the_server)
{
    struct job *job = hold("--ready listen -- sh -c 'sh -c \"plain-server 0; :\"; :'");
    assert_json("handshake", ".pid == %d", pid_in("server.pid"));
    assert_stops_by(job, "SIGTERM");
    assert_stops_by(hold("--ready log=serving -- sh -c 'plain-server s; :'"), "SIGTERM");
}

E2E(ready, a_daemon_is_held)
{
    struct job *job = hold("--ready listen -- mark a plain-server 0 daemon");
    assert_json("handshake", ".pid == %d", pid_in("server.pid"));
    assert_stops_by(job, "SIGTERM");
    assert_dead("a");

    job = hold("--ready listen -- mark a plain-server 0");
    struct process launcher = process_open(pid_in("server.pid"));
    process_signal(launcher, SIGUSR1);
    process_wait_dead(launcher);
    wait_until("test -s daemon.pid");
    assert_stops_by(job, "SIGTERM");
    assert_dead("a");
}

E2E(ready, the_handshake_names_a_daemon_that_forks_after_listening)
{
    struct job *job = hold("--ready listen -- plain-server 0 late");
    wait_until("test -s daemon.pid");
    assert_json("handshake", ".pid == %d", pid_in("daemon.pid"));
    assert_stops_by(job, "SIGTERM");
}

static void kill_daemon_in_use(const char *options, const char *message)
{
    write_file("cleanup", "until test -e heard; do sleep 0.01; done");
    struct job *job = start("exec " PATIENT "%s --ready listen --cleanup 'sh cleanup' --exec "
                            "'echo $CUSTODY_HANDSHAKE_PID; exec sleep 1000' -- "
                            "mark a plain-server 0 daemon",
                            options);
    pid_t server = (pid_t)strtol(job_first_line(job), NULL, 10);
    wait_until("! ps -o comm= -p $(ps -o ppid= -p %d) | grep -q 'python\\|plain'", server);
    process_signal(process_open(server), SIGKILL);
    wait_until("grep -q 'the helper .* before it was asked to stop' %s", job->err_path);
    write_file("heard", "");
    assert_has(job_exits(job, 1).err, message);
    assert_dead("a");
}

E2E(ready, a_death_in_use_is_said_before_the_release)
{
    kill_daemon_in_use("", "the helper was killed by");
}

E2E(ready, a_wrapper_may_restart_its_server_but_not_outlive_it)
{
    write_file("wrapper", "plain-server $PORT; plain-server $PORT; exec sleep 1000");
    struct job *job =
        start("exec custody helper --free-port PORT --ready listen -- mark a sh wrapper");
    write_file("handshake", job_first_line(job));
    pid_t first = pid_in("server.pid");
    process_signal(process_open(first), SIGKILL);
    wait_until("! grep -qx %d server.pid && : </dev/tcp/127.0.0.1/$(jq .port handshake)", first);
    cr_assert(job_is_running(job));
    process_signal(process_open(pid_in("server.pid")), SIGKILL);
    assert_has(job_exits(job, 1).err, "before it was asked to stop");
    assert_dead("a");
}

E2E_ROOT(ready, a_daemon_is_followed_in_a_pid_namespace)
{
    require("custody run --contain pidns -- true", "there are no PID namespaces here");
    assert_stops_by(hold("--contain pidns --ready listen -- plain-server 0 daemon"), "SIGTERM");
    ok("rm -f a");
    kill_daemon_in_use("--contain pidns", "the helper ended before");
}

E2E(ready, the_death_of_a_detached_container_is_noticed)
{
    need_engine();
    struct job *job = start("exec custody helper --docker-name $TAG-a --ready listen -- "
                            "docker run -d --name $TAG-a -p 127.0.0.1::80 $IMAGE httpd -f");
    assert_has(job_first_line(job), "\"pid\":null");
    ok("docker kill $TAG-a");
    assert_has(job_exits(job, 1).err, "before it was asked to stop");
    assert_not_in_docker("container", "$TAG-a");
}

E2E(ready, a_command_that_leaves_no_container_up_fails_before_the_timeout)
{
    need_engine();
    const char *helper = "custody helper --receipt r.json --docker-name $TAG-a --ready listen "
                         "--handshake-timeout 10m";
    assert_has(exits(122, "%s -- true", helper).err, "before it was ready");
    setenv("DB_PASSWORD", "hunter2-hunter2", 1);
    struct outcome run = exits(122,
                               "%s -- docker run -d --name $TAG-a -e DB_PASSWORD $IMAGE "
                               "sh -c 'echo starting; echo refused $DB_PASSWORD >&2; exit 3'",
                               helper);
    assert_has(run.err, "starting\n");
    assert_has(run.err, "refused [redacted]\n");
    assert_has(run.err, "exited with status 3)\n");
    assert_has(read_file("r.json"), "refused [redacted]");
    assert_not_in_docker("container", "$TAG-a");
}

E2E(ready, a_keeper_that_is_killed_while_waiting_leaves_nothing)
{
    struct job *job = start("exec " PATIENT "--ready listen -- mark a sleep 1000");
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    job_exits(job, 122);
    assert_dead("a");
    assert_json("r.json", ".ended_by == \"keeper_lost\" and .release.verified");
}

E2E(ready, a_bad_check_is_refused)
{
    static const char *const cases[][2] = {
        {"soon", "port=N"},      {"port", "port=N"},
        {"port=70000", "65535"}, {"'port={NONE}'", "--free-port"},
        {"'log=('", "grep -E"},  {"listen --skip-noise", "--skip-noise"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_has(exits(125, "custody helper --ready %s -- touch ran", cases[i][0]).err,
                   cases[i][1]);
    ok("test ! -e ran");
}
