/* All that the batches say of one trial: an id, with one command and one set of options. */
#pragma once

#include "helper/base/texts.h"
#include "supervisor/batch/results.h"
#include "supervisor/report/summary.h"

enum metric {
    METRIC_WALL,
    METRIC_CPU,
    METRIC_MEMORY,
    METRIC_COUNT,
};

struct metric_name {
    const char *key;    /* in `usage` */
    const char *method; /* in `usage.measured_by` */
    const char *title;
};

extern const struct metric_name metrics[METRIC_COUNT];

/* What is counted. The first are those of enum result_outcome. */
enum count {
    COUNT_LEAKED = OUTCOME_COUNT,
    COUNT_TAINTED,
    COUNT_FLAKY, /* passed, but not at the first attempt */
    COUNT_RETRIES,
    COUNT_LEAKED_RETRIES,
    COUNT_RESULTS,
    COUNT_KINDS,
};

const char *count_name(size_t count);

/* The columns of a table for people. */
#define SHOWN_COUNTS 7
extern const size_t shown_counts[SHOWN_COUNTS];

struct sample {
    double figures[METRIC_COUNT];
    int64_t facts_at; /* in the report's `stories` */
    uint32_t facts_length;
    uint8_t outcome;
    bool is_tainted;
    bool is_flaky;
};

struct leak {
    char *kind;
    int64_t count;
    struct texts names; /* the first few */
};

struct tally {
    const char *id;
    char *digest;
    uint32_t variant; /* from 1 if the id stands for several trials; else 0 */
    uint32_t source;  /* the first that has it */
    uint64_t rank;    /* of its id, in the order of the files */
    uint32_t id_number;
    uint32_t counts[COUNT_KINDS];
    struct sample *samples; /* one for each result */
    struct leak *leaks;
    size_t leak_count;
    char *cause; /* of the first result that did not pass; or NULL */
};

/* The sample is good until the next is added. */
struct sample *tally_add_result(struct tally *tally, const struct json *result);
void tally_add_retry(struct tally *tally, const struct json *attempt);
void tally_free(struct tally *tally);

/* A figure if it counts towards the statistics; else UNMEASURED. */
double sample_figure(const struct sample *sample, enum metric metric);

struct summary tally_summary(const struct tally *tally, enum metric metric);

/* Adds why a result did not pass, in a few words with no NUL. */
void result_add_cause(const struct json *result, struct buf *out);
