/* Clients that ignore DOCKER_HOST, each against an engine of the test's own. */
#include "tests/support/own_engine.h"

#define RUN "custody run --docker --receipt r.json "
#define BARE "env -i PATH=$PATH "
#define CURL "curl -fsS --unix-socket "
#define UNKNOWN "[.release.resources[] | select(.state == \"unknown\") | .name // empty]"
#define AS_MEMBER "setpriv --reuid 65534 --regid 65534 --groups 4242 "

static void need_default_engine(void)
{
    require("type dockerd curl setpriv", "needs dockerd, curl and setpriv");
    enter_private_machine();
    setenv("DOCKER_HOST", "unix:///var/run/docker.sock", 1);
    write_file("daemon.conf", "{}");
    start_own_engine("dockerd --config-file daemon.conf --data-root /run/store --storage-driver vfs"
                     " --bridge none --iptables=false -H $DOCKER_HOST -H unix:///run/second.sock");
    ok("chgrp 4242 /run/docker.sock");
    write_file("volume", "#!/bin/sh\nexec " CURL "\"$1\" -H 'Content-Type: application/json' "
                         "-d \"{\\\"Name\\\": \\\"volume-$2\\\"}\" http://engine/volumes/create\n");
    ok("chmod 755 volume");
}

static void assert_removed(const char *receipt, int count)
{
    assert_json(receipt,
                ".release | .verified and ([.resources[] | select(.kind == "
                "\"container\" or .kind == \"volume\") | select(.state == "
                "\"removed\")] | length) == %d",
                count);
    cr_assert_str_eq(output("docker ps -aq; docker volume ls -q"), "");
}

static void check_every_path(void)
{
    ok("ln -s /run/docker.sock link");
    ok(RUN "-- sh -ec '" BARE "docker run -d --network none $IMAGE sleep 600; ./volume link a; "
           "./volume /var/run/../run/docker.sock b; unshare -mn ./volume /run/docker.sock c'");
    assert_removed("r.json", 4);
    ok("DOCKER_HOST=unix:///run/second.sock " RUN "--contain pidns ./volume /run/docker.sock d");
    assert_removed("r.json", 1);
    ok("custody run --docker -- sh -ec '" RUN "./volume /run/docker.sock e; "
       "test -z \"$(docker volume ls -q)\"'");
    assert_removed("r.json", 1);
}

static void check_nothing_else_changes(void)
{
    ok("mkdir inside outside");
    struct job *run = start("exec " RUN "-- sh -ec 'mount -t tmpfs none inside; touch inside/a; "
                            "echo up; cat; test -e outside/b'");
    job_first_line(run);
    ok("test -e inside/a && mount -t tmpfs none outside && touch outside/b");
    job_close_input(run);
    job_exits(run, 0);
    ok("umount inside outside");
    ok(RUN "-- " AS_MEMBER CURL "/run/docker.sock http://engine/_ping");
    exits(7, RUN "-- setpriv --reuid 65534 --regid 65534 --clear-groups " CURL
                 "/run/docker.sock http://engine/_ping");
}

/* A restart makes the socket anew. */
static void check_new_socket(void)
{
    ok(RUN "-- sh -ec 'mv /run/docker.sock /run/old.sock; ln /run/second.sock /run/docker.sock; "
           "./volume /run/docker.sock f; mv /run/old.sock /run/docker.sock'");
    assert_removed("r.json", 1);
}

E2E_ROOT(docker_redirect, the_socket_leads_to_the_relay_and_nothing_else_changes)
{
    need_default_engine();
    check_every_path();
    check_nothing_else_changes();
    check_new_socket();
}

E2E_ROOT(docker_redirect, a_32_bit_client_is_redirected_and_a_ring_is_watched)
{
    require("odd-connect ring", "needs io_uring");
    need_default_engine();
    write_file("request", "POST /volumes/create HTTP/1.1\r\nHost: engine\r\nConnection: close\r\n"
                          "Content-Type: application/json\r\nContent-Length: 14\r\n\r\n"
                          "{\"Name\":\"odd\"}");
#ifdef __x86_64__
    ok(RUN "odd-connect i386 /run/docker.sock <request");
    assert_removed("r.json", 1);
    ok(RUN "odd-connect socketcall /run/docker.sock <request");
    assert_removed("r.json", 1);
#endif
    struct job *run = start("exec " RUN "-- sh -ec 'echo up; read line; odd-connect ring; "
                            "./volume /run/docker.sock a; mark held cat'");
    job_first_line(run);
    ok("docker volume create before-the-ring");
    job_write(run, "\n");
    wait_alive("held");
    ok("docker create --network none -v theirs:/theirs $IMAGE");
    job_close_input(run);
    job_exits(run, 0);

    exits(123, RUN "odd-connect ring /run/docker.sock <request");
    assert_json("r.json", UNKNOWN " == [\"odd\"]");
    ok("docker volume rm odd && custody sweep");
    ok(RUN "--docker-shared odd-connect ring /run/docker.sock <request");
}

E2E_ROOT(docker_redirect, a_container_that_mounts_the_socket_gets_the_relay)
{
    need_default_engine();
    write_file("in-container",
               "docker run --rm --network none -u 7:4242 -v /usr:/usr:ro \\\n"
               "    $(for d in /lib /lib64; do test ! -e $d || echo -v $d:$d:ro; done) \\\n"
               "    $1 $IMAGE /usr/bin/" CURL "$2 \"${3:-http://engine/volumes/create}\" "
               "-H 'Content-Type: application/json' -d \"{$4}\"\n");
    write_file("job", "sh in-container '-v /var/run/docker.sock:/s:ro' /s\n"
                      "sh in-container '--mount type=bind,src=/run/docker.sock,dst=/s' /s\n"
                      "sh in-container '-v /var/run:/host:ro' /host/docker.sock\n");
    ok(RUN "sh -e job");
    assert_removed("r.json", 3);

    /* These mounts are left as they are. */
    ok("docker create --name lender --network none -v /run/docker.sock:/s $IMAGE");
    ok(RUN "docker create --network none --volumes-from lender $IMAGE");
    struct job *run = start("exec " RUN "-- sh -ec 'docker create --network none --volumes-from "
                            "lender $IMAGE; mark held cat'");
    wait_alive("held");
    ok("docker create --name anyones --network none $IMAGE");
    job_close_input(run);
    job_exits(run, 123);
    assert_json("r.json", UNKNOWN " == [\"anyones\"]");
    ok("docker rm anyones");
    exits(123, RUN "sh in-container '--volumes-from lender' /s '' '\"Name\":\"lent\"'");
    assert_json("r.json", UNKNOWN " == [\"lent\"]");
    ok("docker volume rm lent && custody sweep");
    ok("docker volume create -o type=none -o o=bind -o device=/run folder");
    exits(123, RUN "sh in-container '-v folder:/f' /f/docker.sock '' '\"Name\":\"bound\"'");
    assert_json("r.json", UNKNOWN " == [\"bound\"]");
    exits(123, RUN "sh in-container '--mount type=bind,src=/run,dst=/host,bind-nonrecursive' "
                   "/host/docker.sock \"http://engine/containers/create?name=child\" "
                   "'\"Image\":\"'$IMAGE'\",\"Cmd\":[\"true\"]'");
    assert_json("r.json", UNKNOWN " == [\"child\"]");
}

static const char *builder(const char *prefix)
{
    return output("%s docker buildx inspect | awk '/^(Name|Endpoint):/ {print $2}' | xargs",
                  prefix);
}

E2E_ROOT(docker_redirect, buildx_keeps_its_builder)
{
    need_default_engine();
    need_plugin("buildx");
    unsetenv("DOCKER_HOST");
    ok(RUN "docker buildx create --use --name first");
    const char *expected = "first first0 unix:///var/run/docker.sock";
    cr_assert_str_eq(builder(""), expected);
    cr_assert_str_eq(builder(RUN), expected);
    cr_assert_str_eq(builder(""), expected);
    ok(RUN "docker buildx create --use --name second");
    cr_assert_str_eq(builder(""), "second second0 unix:///var/run/docker.sock");
}

E2E(docker_redirect, selectors_refuse_a_command_that_is_sent_to_another_engine)
{
    const char *run = "DOCKER_HOST=unix://$PWD/a custody run --docker-label 'job={run}'";
    assert_has(exits(125, "%s --env DOCKER_HOST=unix://$PWD/b touch ran", run).err,
               "does not check");
    ok("test ! -e ran");
}

E2E_ROOT(docker_redirect, without_libcurl_nothing_starts)
{
    enter_private_machine();
    ok("for library in $(ldconfig -p | awk '/libcurl.*so\\.4 / {print $NF}'); do "
       "mount --bind /dev/null $library; done");
    assert_has(exits(125, "custody run --docker touch ran").err, "libcurl");
    ok("test ! -e ran");
}
