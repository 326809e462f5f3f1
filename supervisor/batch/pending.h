/* Results that are not yet written, because an interruption may turn out to have caused them.
 *
 * Slurm and the like signal a job's processes one at a time, so a trial can end of the signal
 * before the batch has had it. */
#pragma once

#include "supervisor/batch/line.h"

struct pending_result {
    struct pending_result *next;
    usec_t due;               /* it stands if the batch was not interrupted by then */
    struct finished finished; /* its report and order are the two below */
    struct json *report;
    struct order order;
};

/* Start from {0}. Results leave in the order that they came. */
struct pending {
    struct pending_result *first;
    struct pending_result *last;
    size_t bytes;
};

/* Takes `report`, which must be that of `finished`. */
void pending_add(struct pending *pending, const struct finished *finished, struct json *report);

/* NEVER if there is no result. */
usec_t pending_due(const struct pending *pending);

/* Whether no more trials should start. */
bool pending_is_full(const struct pending *pending);

void pending_drop_first(struct pending *pending);
