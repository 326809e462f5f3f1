/* --docker without privilege: what bypasses the relay is noticed, and never removed. Each test has
 * an engine of its own, so that the only strangers are the test's. */
#include "tests/support/own_engine.h"
#include "tests/support/podman.h"

#define AS_USER "setpriv --reuid 65534 --regid 65534 --clear-groups "
#define WATCHED AS_USER "custody run --docker --receipt r.json "
#define CREATE "docker create --network none "
#define POST "curl -fsS --unix-socket /run/docker.sock -H 'Content-Type: application/json' "
#define PROJECT "--label com.docker.compose.project=stack "
#define UNKNOWN "[.release.resources[] | select(.state == \"unknown\") | .name // empty] | sort"

static void need_users_engine(void)
{
    enter_private_machine();
    setenv("DOCKER_HOST", "unix:///run/docker.sock", 1);
    write_file("/run/daemon.json", "{}");
    start_own_engine("dockerd --config-file /run/daemon.json --data-root /run/data -s vfs "
                     "--bridge none --iptables=false -G 65534");
    ok("mkdir -p $CUSTODY_STATE_DIR && chown 65534 . .. $CUSTODY_STATE_DIR $TMPDIR");
    setenv("DOCKER_CONFIG", "/run/no-config", 1);
}

E2E_ROOT(docker_watch, what_bypasses_the_relay_is_unknown_and_stays)
{
    need_users_engine();
    ok("docker volume create old && docker volume create reused");
    struct job *idle = start("exec docker events");
    write_file("script", "env -i PATH=$PATH " CREATE "--name bare $IMAGE\n" CREATE "$VOLUME_IMAGE\n"
                         "docker volume rm reused\n" POST
                         "-d '{\"Name\":\"reused\"}' http://d/volumes/create\n");
    assert_has(exits(123, WATCHED "-- sh -e script").err, "--docker-shared");
    assert_json("r.json", UNKNOWN " == [\"bare\", \"reused\"]");
    assert_in_docker("container", "bare");

    ok("docker volume create later");
    exits(123, AS_USER "custody sweep --force $(jq -r .run r.json)");
    assert_in_docker("volume", "reused");
    ok("jq -r '.release.resources[] | select(.state == \"unknown\") | .remedy' r.json | sh -e");
    ok(AS_USER "custody sweep");
    assert_journal_empty();

    ok(WATCHED "--docker-shared -- " POST "-d '{\"Name\":\"shared\"}' http://d/volumes/create");
    assert_in_docker("volume", "shared");
    job_signal(idle, SIGKILL);

    fake_engine("other", "");
    const char *run = "custody run --docker -- ";
    setenv("CUSTODY_STATE_DIR", "/run/state", 1);
    ok("%s true", run);
    assert_has(exits(123, "%s env -i PATH=$PATH " CREATE "$IMAGE", run).err, "another engine");
}

E2E_ROOT(docker_watch, strangers_are_cleared_only_while_someone_watches)
{
    need_users_engine();
    struct job *run = start("exec " WATCHED "-- mark held cat");
    wait_alive("held");
    ok(CREATE "--name theirs -v named:/named $VOLUME_IMAGE");
    ok("docker run --rm --network none -v passing:/passing $IMAGE true");
    ok("docker network create net && docker create --network net $IMAGE");
    ok("docker volume create " PROJECT "unused && " CREATE PROJECT "$IMAGE");
    job_close_input(run);
    job_exits(run, 0);
    assert_in_docker("container", "theirs");

    run = start("exec " WATCHED "-- mark orphan sleep 600");
    struct process keeper = process_parent(wait_alive("orphan"));
    process_signal(keeper, SIGSTOP);
    job_signal(run, SIGKILL);
    process_signal(keeper, SIGKILL);
    process_wait_dead(keeper);
    job_wait(run);
    ok("docker volume create unwatched");
    exits(123, AS_USER "custody sweep");
    assert_json("r.json", UNKNOWN " == [\"unwatched\"]");
}

/* To the samples, these look just like what the run makes in a very short request. */
E2E_ROOT(docker_watch, a_volume_or_network_needs_a_strangers_container)
{
    need_users_engine();
    struct job *run = start("exec " WATCHED "-- sh -c 'mark held cat; docker run --rm "
                            "--network none -v lent:/lent $IMAGE true'");
    wait_alive("held");
    ok("docker volume create " PROJECT "bare && docker network create net");
    ok(CREATE "$IMAGE && docker volume create lent");
    job_close_input(run);
    job_exits(run, 123);
    assert_json("r.json", UNKNOWN " == [\"bare\", \"lent\", \"net\"]");
}

E2E_ROOT(docker_watch, podmans_shim_is_noticed)
{
    need_podman();
    write_file("docker", "#!/bin/sh\nexec podman \"$@\"\n");
    ok("mkdir shim && install docker shim/ && podman create --name old $IMAGE");
    ok("PATH=$PWD/shim:$PATH custody run --docker -- true");
    exits(123, "PATH=$PWD/shim:$PATH custody run --docker --receipt r.json -- "
               "docker create --name new $IMAGE");
    assert_json("r.json", UNKNOWN " | unique == [\"new\"]");
    ok("podman rm new && custody sweep");
}
