/* One round: end a run as planned, and judge what is left by a lock and by the kernel's count of
 * this process's children, never by what custody says. */
#include "tests/chaos/round.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/chaos/stage.h"
#include "tests/chaos/system.h"

#define PATIENCE_US 60000000
#define SETTLING_US 5000000
#define ENTRIES "state/*.run"

struct round {
    const struct plan *plan;
    struct stage stage;
    int changes;    /* inotify on the folder, so that a receipt is judged as it appears */
    pid_t awaited;  /* a child, or 0 once it has been reaped */
    int status;     /* its wait status */
    bool childless; /* as of the last look */
    bool verified;  /* a receipt has said so */
    const char *fault;
};

static void expect(struct round *round, bool holds, const char *fault)
{
    if (!holds && !round->fault)
        round->fault = fault;
}

static void observe(struct round *round)
{
    char events[4096];
    while (read(round->changes, events, sizeof events) > 0) {
    }
    const char *receipt = peek(RECEIPT);
    if (strstr(receipt, "\"verified\":true") || strstr(receipt, "\"verified\": true"))
        round->verified = true;
    expect(round, !round->verified || !is_locked(LOCK), "verified while something lived");

    int status = 0;
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, &status, WNOHANG)) > 0) {
        if (reaped == round->awaited) {
            round->awaited = 0;
            round->status = status;
        }
    }
    round->childless = reaped < 0;
}

static bool observe_until(struct round *round, bool (*done)(const struct round *), int64_t patience)
{
    int64_t deadline = now_us() + patience;
    for (observe(round); !done(round) && now_us() < deadline; observe(round))
        poll(&(struct pollfd){.fd = round->changes, .events = POLLIN}, 1, 1);
    return done(round);
}

static bool is_reaped(const struct round *round)
{
    return round->awaited == 0;
}

static bool is_childless(const struct round *round)
{
    return round->childless;
}

static bool lock_is_free(const struct round *round)
{
    (void)round;
    return !is_locked(LOCK);
}

static void await_child(struct round *round, pid_t child)
{
    round->awaited = child;
    expect(round, observe_until(round, is_reaped, PATIENCE_US), "custody hung");
}

/* The front is not reaped before the ending, so that its pid and group stay its own. */
static bool front_has(const struct round *round, int states)
{
    siginfo_t change = {0};
    waitid(P_PID, (id_t)round->stage.front, &change, states | WNOWAIT);
    return change.si_pid != 0;
}

static pid_t find_keeper(const struct round *round)
{
    pid_t children[2];
    size_t position = round->plan->elder;
    return children_of(round->stage.front, children, 2) > position ? children[position] : 0;
}

/* Returns whether there was a keeper. */
static bool kill_keeper(const struct round *round)
{
    pid_t keeper = find_keeper(round);
    int pidfd = keeper ? (int)syscall(SYS_pidfd_open, keeper, 0) : -1;
    if (pidfd < 0)
        return false;
    if (find_keeper(round) == keeper && syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, 0, 0) == 0)
        poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, PATIENCE_US / 1000);
    close(pidfd);
    return true;
}

static void end_run(const struct round *round)
{
    pid_t front = round->stage.front;
    switch (round->plan->ending) {
    case END_EXIT:
        close(round->stage.input);
        break;
    case END_TERM:
        kill(front, SIGTERM);
        break;
    case END_KILL_KEEPER:
        while (!kill_keeper(round) && !front_has(round, WEXITED | WNOHANG))
            usleep(10);
        break;
    case END_KILL_BOTH:
        kill(front, SIGSTOP);
        front_has(round, WEXITED | WSTOPPED);
        kill_keeper(round);
        kill(front, SIGKILL);
        break;
    default:
        kill(round->plan->ending == END_KILL_GROUP ? -front : front, SIGKILL);
    }
}

/* A front that was killed leaves its keeper here, after the canaries. */
static void await_orphaned_keeper(struct round *round)
{
    pid_t children[3];
    size_t position = 1 + round->plan->elder;
    if (children_of(getpid(), children, 3) > position)
        await_child(round, children[position]);
}

/* A command that is between fork and exec still has the entry's lock, so its run counts as live. */
static void sweep(struct round *round)
{
    int64_t deadline = now_us() + SETTLING_US;
    do
        await_child(round, stage_start_sweep(&round->stage));
    while (round->status == 0 && exists(ENTRIES) && now_us() < deadline);
}

static void play(struct round *round)
{
    const struct plan *plan = round->plan;
    /* Removal by label cannot see a container whose creation is still on its way to the engine. */
    while (plan->container && !exists(CONTAINER_UP) && !front_has(round, WEXITED | WNOHANG))
        usleep(1000);
    expect(round, !plan->container || exists(CONTAINER_UP), "the container did not start");
    sleep_until(now_us() + plan->moment_us);
    if (plan->release_us) {
        close(round->stage.input);
        sleep_until(now_us() + plan->release_us);
    }
    end_run(round);
    await_child(round, round->stage.front);

    if (plan->ending == END_KILL_BOTH) {
        if (plan->mode == MODE_PIDNS)
            expect(round, observe_until(round, lock_is_free, SETTLING_US),
                   "the namespace lived on");
        sweep(round);
    } else if (WIFSIGNALED(round->status)) {
        await_orphaned_keeper(round);
        /* Killed before it had a keeper, a front leaves an entry that names nothing. */
        if (!exists(RECEIPT) && !exists(LOCK))
            sweep(round);
    }
}

static enum round_result judge(struct round *round)
{
    const struct plan *plan = round->plan;
    bool unverified = round->status == W_EXITCODE(123, 0);
    bool may_leave = plan->ending == END_KILL_BOTH && plan->mode == MODE_SUBREAPER && unverified;
    expect(round, may_leave || !is_locked(LOCK), "a process holds the lock");
    expect(round, stage_dismiss_canaries(&round->stage), "a canary died");
    expect(round,
           !plan->container ||
               shell("docker inspect %s 2>&1 | grep -qi 'no such'", round->stage.container) == 0,
           "the container is left");
    if (may_leave) {
        expect(round, exists(ENTRIES), "an unverified run lost its entry");
        return ROUND_UNVERIFIED;
    }
    expect(round, observe_until(round, is_childless, SETTLING_US), "a process is left");
    expect(round, !unverified, "the release was not verified");
    expect(round,
           plan->escape || plan->ending != END_EXIT || (round->status == 0 && exists(FINISHED)),
           "a child was not left to finish");
    expect(round, !exists("gave-up"), "the escape ended by itself");
    expect(round, round->verified || !exists(LOCK), "there is no verified receipt");
    expect(round, !exists(ENTRIES), "a journal entry is left");
    char below[PATH_MAX + 8];
    snprintf(below, sizeof below, "%s/*/", round->stage.cgroup);
    expect(round, !*round->stage.cgroup || !exists(below), "a cgroup is left");
    return exists(LOCK) ? ROUND_AFTER_ESCAPE : ROUND_BEFORE_ESCAPE;
}

enum round_result round_play(const struct plan *plan, const struct means *means)
{
    struct round round = {.plan = plan, .changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    stage_open(&round.stage, plan, means);
    inotify_add_watch(round.changes, ".", IN_MOVED_TO | IN_CREATE);
    play(&round);
    enum round_result result = judge(&round);
    if (round.fault) {
        fprintf(stderr, "FAILED (%s; wait status %#x) ", round.fault, round.status);
        plan_print(plan, stderr);
        shell("tail -c 1500 " LOG " " RECEIPT " " ENTRIES " >&2 2>/dev/null");
    }
    stage_close(&round.stage);
    return round.fault ? ROUND_FAILED : result;
}
