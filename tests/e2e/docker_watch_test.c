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

/* The engine copies the files of the image `slow` for each container, so that even a loaded machine
 * takes a sample meanwhile. */
static void make_slow_image(void)
{
    ok("mkdir /run/slow && cd /run/slow && docker export $(" CREATE
       "--name source $IMAGE) | tar x && docker rm source && "
       "mkdir files && (cd files && seq 4000 | xargs touch) && tar c . | docker import -c 'CMD "
       "true' - slow");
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
    make_slow_image();
    struct job *run = start("exec " WATCHED "-- mark held cat");
    wait_alive("held");
    ok(CREATE "--name theirs -v named:/named -v /anonymous slow");
    /* Like Compose, it stays connected while it makes its project. */
    struct job *connected = start("exec docker events --since 1");
    job_first_line(connected);
    ok("docker volume create " PROJECT "unused && docker network create " PROJECT "net");
    ok(CREATE PROJECT "slow");
    job_signal(connected, SIGKILL);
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

/* It is the only grandchild of the front or the keeper that does not descend from the command. */
static struct process find_watcher(pid_t marked)
{
    pid_t command = process_parent(marked).pid;
    pid_t keeper = process_parent(command).pid;
    const char *pid = output("children() { for pid; do [[ $pid =~ ^(%d|%d)$ ]] || cat "
                             "/proc/$pid/task/$pid/children; done; }; "
                             "children $(cat /proc/{%d,%d}/task/*/children)",
                             command, keeper, keeper, process_parent(keeper).pid);
    return process_open((pid_t)strtol(pid, NULL, 10));
}

/* The watcher is stopped, as a busy machine may do to it, so that no sample shows the run's client.
 */
E2E_ROOT(docker_watch, a_quick_client_is_not_taken_for_a_stranger)
{
    need_users_engine();
    make_slow_image();
    write_file("script",
               "mark held head -n 1\n" POST
               "-d '{\"Image\":\"'$IMAGE'\"}' http://d/containers/create?name=quick\n" POST
               "-d '{\"Name\":\"lent\"}' http://d/volumes/create\n" POST
               "-d '{\"Name\":\"net\"}' http://d/networks/create\n"
               "mark made head -n 1\n"
               "python3 hasty.py\n"
               "mark sent head -n 1\n"
               "unshare -rn " POST
               "-d '{\"Image\":\"slow\"}' http://d/containers/create?name=hidden\n");
    write_file("hasty.py",
               "import socket\n"
               "engine = socket.socket(socket.AF_UNIX)\n"
               "engine.connect('/run/docker.sock')\n"
               "engine.sendall(b'POST /containers/create?name=hasty HTTP/1.0\\r\\nContent-Length: "
               "16\\r\\n'\n"
               "    b'Content-Type: application/json\\r\\n\\r\\n{\"Image\":\"slow\"}')\n"
               "engine.close()\n");
    struct job *run = start("exec " WATCHED "-- env PATH=$PATH:/usr/bin sh -e script");
    pid_t held = wait_alive("held");
    struct job *stranger = start("exec docker events --since 1");
    job_first_line(stranger);
    struct process watcher = find_watcher(held);
    process_signal(watcher, SIGSTOP);
    job_write(run, "\n");
    wait_alive("made");
    process_signal(watcher, SIGCONT);
    ok(CREATE "--name theirs -v lent:/lent slow");
    ok("docker create --network net slow");
    job_write(run, "\n");
    wait_alive("sent");
    wait_until("docker inspect hasty");
    job_write(run, "\n");
    job_exits(run, 123);
    assert_json("r.json", UNKNOWN " == [\"hasty\", \"hidden\", \"lent\", \"net\", \"quick\"]");
    job_signal(stranger, SIGKILL);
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
