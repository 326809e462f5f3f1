/* The results of several batches, each counted once. */
#pragma once

#include "supervisor/report/names.h"
#include "supervisor/report/source.h"
#include "supervisor/report/tally.h"

/* Something that the reader of a report must know. */
struct note {
    const char *kind;
    char *text;
};

/* Start from {.stories = -1}, or from an open file. */
struct report {
    struct source *sources;
    size_t source_count;
    struct tally *tallies; /* in the order of the files of trials */
    size_t tally_count;
    uint32_t *ranking; /* the numbers of the tallies that have a wall time, fastest first */
    size_t ranked_count;
    struct figures figures;
    struct names ids;
    struct names param_names;
    struct names words; /* owns the tallies' batch ids and parameter values */
    size_t totals[COUNT_KINDS];
    struct names methods[BUILT_IN_FIGURES]; /* by which the figures that count were measured */
    size_t unmeasured[BUILT_IN_FIGURES];    /* results that would count, but have no figure */
    struct note *notes;
    size_t note_count;
    bool is_incomplete;
    struct texts last_outputs;
    int stories; /* what each result that did not pass has to say, kept out of memory */
};

#define AUTO_REPORT __attribute__((cleanup(report_free))) struct report

int report_merge(struct report *report, const struct texts *paths, struct error *error);
void report_free(struct report *report);

/* Adds the cause on one line, then where the logs are and the end of each stream. Any bytes. */
void report_add_facts(const struct report *report, const struct sample *sample, struct buf *out);
