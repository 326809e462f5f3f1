#include "tests/chaos/plan.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MOMENT_BITS = 18,  /* up to 262 ms, by when every escape is under way */
    RELEASE_BITS = 15, /* up to 33 ms, which is past the grace */
    CONTAINER_ODDS = 100,
    FINISHING_ODDS = 6,
};

const char *const mode_names[MODE_COUNT] = {"cgroup", "subreaper", "pidns"};

static const char *const ending_names[END_COUNT] = {
    "exit", "TERM", "KILL front", "KILL group", "KILL keeper", "KILL both",
};

static const char *const escapes[] = {
    "background", "stubborn", "setsid", "daemon", "stopped",
    "headless",   "hopper",   "twins",  "chain",  "crowd",
};

/* SplitMix64, which gives unrelated numbers for neighbouring seeds. */
static long below(uint64_t *state, long bound)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (long)((bits ^ (bits >> 31)) % (uint64_t)bound);
}

/* Each power of two in the range is as likely as the next. */
static long between_powers(uint64_t *state, int low, int high)
{
    long floor = 1L << (low + below(state, high - low));
    return floor + below(state, floor);
}

struct plan plan_draw(uint64_t seed, const struct means *means)
{
    uint64_t state = seed;
    struct plan plan = {.seed = seed};
    plan.escape = escapes[below(&state, sizeof escapes / sizeof *escapes)];
    plan.mode = (enum mode)below(&state, MODE_COUNT);
    plan.ending = (enum ending)below(&state, END_COUNT);
    /* Little has happened in the first half millisecond, so most rounds skip it. */
    plan.moment_us = between_powers(&state, below(&state, 4) ? 9 : 0, MOMENT_BITS);
    plan.release_us = between_powers(&state, 0, RELEASE_BITS);
    if (below(&state, 3) || plan.ending == END_EXIT)
        plan.release_us = 0;
    plan.old_kernel = below(&state, 4) == 0;
    plan.elder = below(&state, 4) == 0;
    plan.container = below(&state, CONTAINER_ODDS) == 0 && means->containers;
    plan.as_user = below(&state, 2) && geteuid() == 0 && !plan.container;
    if (below(&state, FINISHING_ODDS) == 0)
        plan.escape = NULL;

    if ((plan.mode == MODE_CGROUP && !means->cgroup) ||
        (plan.mode == MODE_PIDNS && !(plan.as_user ? means->user_pidns : means->pidns)))
        plan.mode = MODE_SUBREAPER;
    return plan;
}

void plan_print(const struct plan *plan, FILE *stream)
{
    fprintf(stream, "seed %" PRIu64 ": %s, %s, %s at %ld us", plan->seed,
            plan->escape ? plan->escape : "finishing", mode_names[plan->mode],
            ending_names[plan->ending], plan->moment_us + plan->release_us);
    if (plan->release_us)
        fprintf(stream, ", after an exit at %ld us", plan->moment_us);
    fprintf(stream, "%s%s%s%s\n", plan->as_user ? ", as a user" : "",
            plan->old_kernel ? ", old kernel" : "", plan->elder ? ", with an elder" : "",
            plan->container ? ", with a container" : "");
}
