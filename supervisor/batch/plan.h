/* What a batch has to run: the checked file, this shard of it, and what already has a result. */
#pragma once

#include "supervisor/batch/index.h"
#include "supervisor/batch/input.h"
#include "supervisor/batch/results.h"
#include "supervisor/options/options.h"

#define PLAN_MAX_RESULTS 100000000
#define PLAN_MAX_JOBS 1000

/* Start from {.options = ..., .secrets = ..., .index.fd = -1}. */
struct plan {
    const struct options *options;
    struct secrets *secrets; /* to mask in what is said of the file */
    struct input input;
    struct index index;
    uint32_t shard; /* from 1 to `shards` */
    uint32_t shards;
    struct numbers kept_fds;       /* of all the trials */
    unsigned char *done;           /* a bit for each repeat of each trial; or NULL */
    int64_t total;                 /* results that the shard should have in the end */
    int64_t counts[OUTCOME_COUNT]; /* of those that it has */
    int64_t surplus; /* results from before that are not among them, as of a higher --repeat */
};

/* Reads and checks the whole file. Says what is wrong, and returns false, if anything is. */
bool plan_make(struct plan *plan);

/* Takes in the results that there are, and cuts a torn last one off. A trial that has changed since
 * its result is an error. */
int plan_resume(struct plan *plan, struct results *results, struct error *error);

/* Whether that repeat, from 1, is this shard's and has no result from before. */
bool plan_wants(const struct plan *plan, uint32_t ordinal, uint32_t repeat);

int64_t plan_finished(const struct plan *plan);

/* A result's `digest`, to be freed. */
char *plan_digest(uint64_t id_hash, uint64_t hash);

void plan_free(struct plan *plan);
