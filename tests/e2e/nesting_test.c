/* A run inside a run. */
#include "tests/support/docker.h"
#include "tests/support/modes.h"

#define ELSEWHERE "env CUSTODY_STATE_DIR=$PWD/elsewhere "
#define CLEARED "env -i PATH=$PATH DOCKER_HOST=$DOCKER_HOST CUSTODY_STATE_DIR=$PWD/elsewhere "

struct nest {
    struct job *outer;
    struct process outer_keeper;
    struct process front;
    struct process keeper;
};

static struct process child_named(pid_t parent, const char *name)
{
    return process_open((pid_t)strtol(output("pgrep -n -x -P %d %s", parent, name), NULL, 10));
}

/* The outer's command is a shell that ends with its stdin. Pids are looked up from outside, since
 * those in the marks may belong to another PID namespace. */
static struct nest start_nest(const char *outer, const char *inner, const char *setup)
{
    ok("rm -f a daemon");
    write_file("inner", text("%s; setsid stubborn mark daemon & exec stubborn mark a", setup));
    write_file("outer", text("%s --receipt inner.json -- sh -e inner & read -r _ || :", inner));
    struct nest nest = {.outer =
                            start("exec custody run --receipt outer.json %s -- sh outer", outer)};
    wait_alive("a");
    wait_alive("daemon");
    nest.outer_keeper = keeper_of(nest.outer);
    nest.front = child_named(child_named(nest.outer_keeper.pid, "sh").pid, "custody");
    nest.keeper = child_named(nest.front.pid, "custody");
    return nest;
}

static void kill_together(struct process front, struct process keeper)
{
    process_signal(front, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", front.pid);
    process_signal(keeper, SIGKILL);
    process_signal(front, SIGKILL);
    process_wait_dead(keeper);
    process_wait_dead(front);
}

static void stop_outer(struct nest nest)
{
    ok("custody stop $(sed -zn 's/^CUSTODY_RUN=//p' /proc/%d/environ)",
       child_named(nest.outer_keeper.pid, "sh").pid);
}

static void kill_outer_front(struct nest nest)
{
    job_signal(nest.outer, SIGKILL);
    process_wait_dead(nest.outer_keeper);
}

static void kill_outer_keeper(struct nest nest)
{
    process_signal(nest.outer_keeper, SIGKILL);
}

static void kill_inner(struct nest nest)
{
    kill_together(nest.front, nest.keeper);
    job_close_input(nest.outer);
}

static void assert_all_released(void)
{
    assert_dead("a");
    assert_dead("daemon");
    assert_json("inner.json", ".release.verified");
    assert_json("outer.json", ".release | .verified and (.scope | index(\"inner_runs\"))");
    assert_journal_empty();
    ok("test ! -e elsewhere || rmdir elsewhere");
}

/* The inner's grace is the longer, so the outer kills it before it has released anything. */
static void assert_container_goes(const char *mode, const char *prefix, void (*end)(struct nest))
{
    struct nest nest =
        start_nest(text("--grace 100ms --contain %s", mode),
                   text("%s custody run --grace 1h --docker-label $LABEL", prefix),
                   output("echo docker run -d --network none --name $TAG -l $LABEL $IMAGE"));
    assert_in_docker("container", "$TAG");
    end(nest);
    job_wait(nest.outer);
    assert_not_in_docker("container", "$TAG");
    assert_all_released();
    assert_json("outer.json", "any(.release.resources[]; .kind == \"container\" and "
                              ".name == env.TAG and .state == \"removed\")");
}

static void assert_containers_go(const char *mode)
{
    need_engine();
    need_mode(mode);
    assert_container_goes(mode, "", stop_outer);
    assert_container_goes(mode, ELSEWHERE, kill_outer_front);
    assert_container_goes(mode, CLEARED, kill_outer_keeper);
    assert_container_goes(mode, CLEARED, kill_inner);
}

E2E_ROOT(nesting, inner_containers_go_under_a_cgroup)
{
    assert_containers_go("cgroup");
}

E2E(nesting, inner_containers_go_under_a_subreaper)
{
    assert_containers_go("subreaper");
}

E2E_ROOT(nesting, inner_containers_go_under_a_pid_namespace)
{
    assert_containers_go("pidns");
}

E2E_BOTH(nesting, a_killed_inner_is_released_in_every_pair_of_modes)
{
    static const char *const modes[] = {"cgroup", "subreaper", "pidns"};
    need_mode("cgroup");
    need_mode("pidns");
    for (size_t i = 0; i < 9; i++) {
        struct nest nest = start_nest(
            text("--grace 50ms --contain %s", modes[i / 3]),
            text(CLEARED "TMPDIR=$TMPDIR custody run --tmpdir --contain %s", modes[i % 3]),
            "touch $TMPDIR/litter");
        ok("ls \"$TMPDIR\"/*/litter");
        kill_inner(nest);
        job_exits(nest.outer, 0);
        assert_all_released();
        cr_assert_str_empty(output("ls \"$TMPDIR\""));
        assert_no_cgroup_left();
    }
}

E2E_ROOT(nesting, one_sweep_releases_both_when_all_four_are_killed)
{
    need_engine();
    static const char *const modes[] = {"cgroup", "pidns"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        need_mode(modes[i]);
        struct nest nest =
            start_nest(text("--contain %s", modes[i]), ELSEWHERE "custody run --docker-name $TAG",
                       "docker run -d --network none --name $TAG $IMAGE");
        kill_together(nest.front, nest.keeper);
        kill_both(nest.outer);
        assert_in_docker("container", "$TAG");
        ok("custody sweep --force");
        assert_not_in_docker("container", "$TAG");
        assert_all_released();
    }
}

E2E(nesting, the_inner_records_its_parent)
{
    write_file("inner", "echo \"$CUSTODY_RUN\"; exec env CUSTODY_STATE_DIR=$PWD/elsewhere "
                        "custody run -- mark a");
    struct job *outer = start("exec custody run -- sh inner");
    wait_alive("a");
    ok("grep -rF '\"parent\":\"%s\"' elsewhere", job_first_line(outer));
}

E2E(nesting, an_inner_that_is_not_verified_spoils_the_outers_verdict)
{
    struct outcome outcome =
        exits(123, "custody run --receipt outer.json -- sh -c '" ELSEWHERE
                   "custody run --cleanup \"test -e mended\" -- true 2>/dev/null; true'");
    assert_has(outcome.err, "/elsewhere custody sweep");
    assert_json("outer.json", ".exit_code == 0 and .release.verified == false");
    ok("touch mended; custody sweep && rmdir elsewhere");
    assert_json("outer.json", ".release.verified");
}

E2E(nesting, so_does_one_whose_entry_is_gone)
{
    without_engine();
    exits(123, "custody run --receipt outer.json -- sh -c 'custody helper --require-proof "
               "--docker-name x --exec true -- fake-helper --say {}; true'");
    assert_json("outer.json", ".exit_code == 0 and (.release.reason | test(\"require-proof\"))");
}

E2E(nesting, an_entry_that_someone_else_deleted_proves_nothing)
{
    write_file("inner", ELSEWHERE "custody run --cleanup \"$1\" -- true; rm -r elsewhere");
    exits(123, "custody run --receipt outer.json -- sh inner false");
    assert_json("outer.json",
                ".release.resources | map([.kind, .state]) == [[\"run\", \"unknown\"]]");
    ok("custody run -- sh inner true");
}

/* Both fronts have a child of their own, so both runs mark their processes. */
E2E(nesting, a_front_that_takes_over_knows_an_inner_runs_orphans)
{
    write_file("inner",
               "mark junior & await junior; exec custody run --contain subreaper -- mark a");
    struct job *outer = start("mark elder & await elder; exec custody run --contain subreaper "
                              "-- sh -c 'bash inner; exec mark b'");
    struct process keeper = process_parent(wait_alive("a"));
    kill_together(process_parent(keeper.pid), keeper);
    process_signal(process_parent(wait_alive("b")), SIGKILL);
    job_exits(outer, 128 + SIGTERM);
    assert_dead("a");
    assert_alive("elder");
}

E2E(nesting, a_signal_reaches_the_inner_command_once)
{
    struct job *outer = start("exec custody run -- custody run --grace 500ms -- "
                              "mark a fake-helper --until never");
    ok("await events");
    job_signal(outer, SIGTERM);
    cr_assert_str_empty(job_exits(outer, 128 + SIGKILL).err);
    cr_assert_str_eq(read_file("events"), "TERM\n");
}

E2E(nesting, an_inner_helper_is_still_asked_politely)
{
    struct job *outer = start("exec custody run -- custody helper --receipt inner.json -- "
                              "fake-helper --say {}");
    job_first_line(outer);
    job_signal(outer, SIGTERM);
    job_exits(outer, 0);
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_json("inner.json", ".release.by == \"exit_code\"");
}
