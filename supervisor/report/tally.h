/* All that one batch says of one trial: an id, with one command and one set of options. */
#pragma once

#include "helper/base/texts.h"
#include "supervisor/batch/results.h"
#include "supervisor/report/figures.h"
#include "supervisor/report/summary.h"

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

struct metric {
    size_t figure;
    double value;
};

/* One result. Read its figures with sample_figure(). */
struct sample {
    double figures[BUILT_IN_FIGURES];
    union {
        struct metric *metrics; /* if it passed; in the order of their figures */
        int64_t facts_at;       /* if not; in the report's `stories` */
    };
    uint32_t facts_length;
    uint16_t metric_count;
    uint8_t outcome;
    bool is_tainted : 1;
    bool is_flaky : 1;
    bool has_memory_floor : 1; /* its peak memory is a lower bound */
};

struct leak {
    char *kind;
    int64_t count;
    struct texts names; /* the first few */
};

struct tally_param {
    const char *name;
    const char *value;
};

struct tally {
    const char *id;
    char *digest;
    const char *batch;          /* its id, or NULL if that is not known */
    const char *origin;         /* its source's path, if that tells it from others with its id */
    char *command;              /* without its middle, if it is long */
    uint64_t command_hash;      /* of all of it */
    struct tally_param *params; /* in declared order */
    uint32_t param_count;
    bool is_named;       /* if not, the id is a position in the file */
    bool is_rerun;       /* an earlier tally, of another batch, has the same id and digest */
    uint8_t last_output; /* from 1, in the report's `last_outputs`; 0 if it has none */
    uint32_t variant; /* from 1 if the id stands for several tallies, which are adjacent; else 0 */
    uint32_t source;  /* the first that has it */
    uint64_t order;   /* of its id, in the files of trials */
    uint32_t id_number;
    uint32_t rank;   /* by median wall time, from 1; 0 if it has none */
    double relative; /* its median wall time over the fastest trial's, or UNMEASURED */
    uint32_t counts[COUNT_KINDS];
    struct sample *samples; /* one for each result */
    struct leak *leaks;
    size_t leak_count;
    char *cause; /* of the first result that did not pass; or NULL */
};

/* The sample is good until the next is added. */
struct sample *tally_add_result(struct tally *tally, const struct json *result,
                                struct figures *figures);
void tally_add_retry(struct tally *tally, const struct json *attempt);
void tally_free(struct tally *tally);

/* A figure if it counts towards the statistics; else UNMEASURED. */
double sample_figure(const struct sample *sample, size_t figure);

/* The value of a parameter, or NULL. */
const char *tally_param(const struct tally *tally, const char *name);

/* The values of a figure that count, in the order of the results; to be freed. */
double *tally_values(const struct tally *tally, size_t figure, size_t *count);

struct summary tally_summary(const struct tally *tally, size_t figure);

/* Fewer values than this have no outliers. */
#define OUTLIER_LEAST_COUNT 5

/* Whether a value lies far from the others in its summary. docs/report.md has the rule. */
bool is_outlier(const struct summary *summary, size_t figure, double value);

/* Adds why a result did not pass, in a few words with no NUL. */
void result_add_cause(const struct json *result, struct buf *out);
