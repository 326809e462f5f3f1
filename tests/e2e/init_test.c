/* custody as the first process of a real container, with Docker's default confinement. */
#include "tests/support/docker.h"

#define RUN "custody run --receipt r.json --grace 200ms "
#define WITH_DAEMON "sh -c '(trap \"\" TERM; setsid mark daemon &); exec mark a'"

/* The image has no C library, so the machine's is mounted along with the programs. */
static struct job *start_container(const char *options, const char *command)
{
    need_engine();
    ok("chmod 777 . && cp -RL '%s' tools", built_path("bin"));
    return start("exec docker run -i --name $TAG --network none -v \"$PWD:/work\" -w /work "
                 "$(for lib in /lib /lib64 /usr/lib; do "
                 "test -d $lib && echo -v $(realpath $lib):$lib:ro; done) "
                 "-e PATH=/work/tools:/bin -e CUSTODY_STATE_DIR=/dev/shm/state "
                 "--user $(id -u) %s $IMAGE %s",
                 options, command);
}

E2E(init, the_status_and_the_receipt_come_out)
{
    struct job *job = start_container(
        "", RUN "-- sh -c 'cat /proc/1/comm; setsid mark a & await a; echo oops >&2; exit 7'");
    cr_assert_str_eq(job_exits(job, 7).out, "custody\n");
    assert_json("r.json", ".containment == \"subreaper\" and .stderr.tail == \"oops\\n\" and "
                          ".release.verified and .release.resources[0].name == \"mark\"");
}

E2E(init, docker_stop_releases)
{
    struct job *job = start_container("", RUN "--cleanup 'touch cleaned' -- " WITH_DAEMON);
    wait_alive("a");
    wait_alive("daemon");
    ok("docker stop -t 100 $TAG");
    job_exits(job, 128 + SIGTERM);
    ok("test -e cleaned");
    assert_json("r.json", ".ended_by == \"signal\" and .release.verified and "
                          ".release.resources[0].state == \"removed\"");
}

E2E(init, signals_are_passed_on_for_an_ordinary_user)
{
    struct job *job = start_container("--user 4242", "custody run -- fake-helper --until INT");
    ok("await events && docker kill -s USR1 $TAG");
    wait_until("grep -q USR1 events");
    ok("docker kill -s INT $TAG");
    job_exits(job, 0);
    cr_assert_str_eq(read_file("events"), "USR1\nINT\n");
}

E2E(init, orphans_are_reaped_whoever_left_them)
{
    struct job *job = start_container("", RUN "-- sh -c '(mark own await go &); exec fake-helper'");
    ok("await events && docker exec $TAG sh -c 'mark visitor await go >/dev/null 2>&1 &'");
    const char *both =
        text("docker exec $TAG ls -d /proc/%d /proc/%d", wait_alive("own"), wait_alive("visitor"));
    ok("%s && touch go", both);
    wait_until("test -z \"$(%s)\"", both);
    job_close_input(job);
    job_exits(job, 0);
}

E2E(init, the_front_releases_when_its_keeper_is_killed)
{
    struct job *job = start_container("", RUN "-- " WITH_DAEMON);
    wait_alive("daemon");
    /* The container may end before this does, and take its status with it. */
    sh("docker exec $TAG sh -c 'kill -KILL $(cut -d\" \" -f4 /proc/%d/stat)'", wait_alive("a"));
    job_exits(job, 128 + SIGTERM);
    assert_json("r.json",
                ".ended_by == \"keeper_lost\" and .release.verified and "
                "any(.release.resources[]; .id == \"%s\")",
                output("cat daemon"));
}

E2E(init, a_mode_that_the_container_forbids_is_an_error)
{
    struct job *job = start_container("", "custody run -- sh -c 'for mode in cgroup pidns; do "
                                          "custody run --contain $mode -- true; echo $?; done'");
    struct outcome outcome = job_exits(job, 0);
    cr_assert_str_eq(outcome.out, "125\n125\n");
    assert_has(outcome.err, "--contain auto");
}

E2E(init, ctrl_c_and_ctrl_z_work_on_the_containers_terminal)
{
    struct job *job = start_container("-dt", RUN "-- sh -c 'trap \"touch continued\" CONT; "
                                                 "mark a & while :; do read -r _; done'");
    job_exits(job, 0);
    wait_alive("a");
    struct job *screen = start("exec script -qec \"docker attach $TAG\" /dev/null");
    job_write(screen, "attached\n");
    wait_until("docker logs $TAG | grep -q attached");
    /* No shell could continue the job, so it must not stay stopped. */
    job_write(screen, "\032");
    ok("await continued");
    job_write(screen, "\003");
    cr_assert_str_eq(output("docker wait $TAG"), "130");
    assert_json("r.json", ".release.verified");
}
