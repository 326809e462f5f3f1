/* The order of a batch's runs: round by round, with one repeat of every trial in each, so that
 * drift in the machine favours none. A trial's setup and warm-ups come just before its first. */
#pragma once

#include "supervisor/batch/plan.h"

/* What a slot is sent. */
struct order {
    struct entry entry;
    uint32_t repeat; /* 0 for a warm-up */
    uint32_t attempt;
    uint32_t interruptions; /* of this attempt, by something other than the batch */
    bool needs_setup;       /* the run begins with the trial's --setup, which has yet to succeed */
    struct setup_failure setup_failure; /* if there was one, the run only fails with it */
};

/* A trial whose setup or warm-ups are not over, or whose first repeat has yet to start. */
struct task {
    struct order next; /* `repeat` is the next that is wanted; 0 if none is in this round */
    int64_t warmups;
    bool is_waiting; /* for its setup or a warm-up to end */
};

/* Start from {.plan = ...}. */
struct schedule {
    const struct plan *plan;
    uint32_t round;
    struct entry first;       /* the round's first trial comes after this */
    struct entry reached;     /* in the round, which wraps around at the end of the file */
    uint32_t left;            /* how many entries the round has yet to pass */
    bool is_held;             /* the trial that it has reached has yet to be dealt with */
    uint32_t template_number; /* of the trial that began last */
    bool template_has_setup;
    struct task tasks[PLAN_MAX_JOBS + 1];
    size_t count;
    unsigned char *failed; /* a bit for each trial whose setup has failed; or NULL */
};

/* Returns 1 with an order, 0 if there is none for now, or a negative errno. */
int schedule_next(struct schedule *schedule, struct order *order, struct error *error);

/* Each says that a part of that order is over. */
void schedule_set_up(struct schedule *schedule, const struct order *order);
void schedule_warmed(struct schedule *schedule, const struct order *order);

/* All the trial's remaining repeats then come next, as orders to fail for that reason. */
void schedule_fail_setup(struct schedule *schedule, const struct order *order,
                         const struct setup_failure *failure);

void schedule_free(struct schedule *schedule);
