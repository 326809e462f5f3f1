/* The order of a batch's runs: trial by trial, its warm-ups one after another, then its repeats. */
#pragma once

#include "supervisor/batch/plan.h"

/* What a slot is sent. */
struct order {
    struct entry entry;
    uint32_t repeat; /* 0 for a warm-up */
    uint32_t attempt;
    uint32_t interruptions; /* of this attempt, by something other than the batch */
};

struct task {
    struct entry entry;
    uint32_t repeat; /* the next that is wanted */
    int64_t warmups;
    bool is_warming;
};

/* Start from {.plan = ...}. */
struct schedule {
    const struct plan *plan;
    struct entry reached;
    struct task tasks[PLAN_MAX_JOBS + 1]; /* trials that have runs yet to be started */
    size_t count;
};

/* Returns 1 with an order, 0 if there is none for now, or a negative errno. */
int schedule_next(struct schedule *schedule, struct order *order, struct error *error);

void schedule_warmed(struct schedule *schedule, const struct order *order);
