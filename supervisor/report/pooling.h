/* Decides which results belong to one tally: those of one id, one digest and one batch. The shards
 * of a batch count as batches of their own, and come together because they share no trial. */
#pragma once

#include "supervisor/report/merge.h"

/* Start from {.report = ...}. */
struct pooling {
    struct report *report;
    struct pool *pools;         /* numbered as the tallies are */
    struct hash_index by_trial; /* the first tally of each id and digest */
    struct hash_index by_batch; /* each later one whose batch is known */
    uint32_t *first_of_id;
    struct names files;
};

/* The tally for a result or a retried attempt from the report's last source. It is added to the
 * report if it is new, and is good until the next call. */
struct tally *pooling_find(struct pooling *pooling, const struct json *result, bool is_retry);

/* Puts the tallies in order, tells apart those that share an id, and frees the rest. */
void pooling_finish(struct pooling *pooling);
