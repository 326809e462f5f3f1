/* What the forms for people say in words, beside their tables of numbers. */
#pragma once

#include "supervisor/report/merge.h"

/* A list of the trials that something is to be said about. */
struct remarks {
    const char *title;
    const char *column;
    /* Raw text to be freed, or NULL if there is nothing to say. */
    char *(*of)(const struct report *report, const struct tally *tally);
};

extern const struct remarks cause_remarks;
extern const struct remarks outlier_remarks;
extern const struct remarks leak_remarks;

/* Adds "8 results of 4 trials: 4 passed, ..." */
void report_add_totals(const struct report *report, struct buf *out);
