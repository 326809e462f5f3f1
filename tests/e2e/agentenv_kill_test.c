/* SIGKILL of each party at each stage of a real deploy. */
#include "tests/support/agentenv.h"

static void kill_helper(enum stage stage)
{
    struct deployment run = deploy_until(stage);
    process_signal(run.helper, SIGKILL);
    /* In the teardown it had already been asked to end. */
    job_exits(run.front, stage < STAGE_HOLD ? 122 : stage == STAGE_HOLD ? 1 : 0);
    assert_json("r.json",
                ".release | .by == \"removal\" and any(.resources[]; .state == \"removed\" and "
                ".kind == \"%s\")",
                stage == STAGE_BUILD ? "container" : "image");
}

static void kill_front(enum stage stage)
{
    struct deployment run = deploy_until(stage);
    job_signal(run.front, SIGKILL);
    job_wait(run.front);
    if (stage == STAGE_TEARDOWN)
        write_file("open", "");
    process_wait_dead(run.keeper);
    cr_assert(!process_is_alive(run.helper));
}

static void kill_both(enum stage stage)
{
    require("custody run --contain cgroup -- true", "only a cgroup lets a sweep prove it");
    struct deployment run = deploy_until(stage);
    job_signal(run.front, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", run.front->pid);
    /* So that it cannot tear down by itself, which would leave the sweep nothing to show. */
    process_signal(run.helper, SIGSTOP);
    process_signal(run.keeper, SIGKILL);
    process_wait_dead(run.keeper);
    job_signal(run.front, SIGKILL);
    job_wait(run.front);
    ok("custody sweep");
    cr_assert(!process_is_alive(run.helper));
    assert_json("r.json", ".ended_by == \"sweep\"");
}

#define KILL(who, name, stage)                                                                     \
    E2E(agentenv_kill, who##_during_the_##name)                                                    \
    {                                                                                              \
        need_bundles();                                                                            \
        kill_##who(stage);                                                                         \
        assert_nothing_left();                                                                     \
    }

#define KILL_AT_EACH_STAGE(who)                                                                    \
    KILL(who, build, STAGE_BUILD)                                                                  \
    KILL(who, deploy, STAGE_DEPLOY)                                                                \
    KILL(who, hold, STAGE_HOLD)                                                                    \
    KILL(who, teardown, STAGE_TEARDOWN)

KILL_AT_EACH_STAGE(helper)
KILL_AT_EACH_STAGE(front)
KILL_AT_EACH_STAGE(both)
