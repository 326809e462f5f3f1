/* results.jsonl: one line for each finished trial. docs/batch.md describes it. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/json_writer.h"

#define RESULTS_FILE "results.jsonl"
#define RESULTS_MAX_LINE ((size_t)64 << 20)

/* In a line, beside the receipt's own `version`. */
#define RESULT_VERSION 1

enum result_outcome {
    OUTCOME_PASSED,
    OUTCOME_FAILED,
    OUTCOME_TIMEOUT,
    OUTCOME_LIMIT,
    OUTCOME_UNVERIFIED,
    OUTCOME_COUNT,
};

extern const char *const outcome_names[OUTCOME_COUNT];

/* OUTCOME_FAILED for one that this version does not know. */
enum result_outcome result_outcome(const struct json *result);

/* Start from {.each = ..., .context = ...}. */
struct results_reading {
    /* A negative result ends the reading. */
    int (*each)(void *context, const struct json *result, size_t line, struct error *error);
    void *context;
    int64_t end;    /* of the last whole line or result; what follows was torn by a crash */
    size_t damaged; /* lines before that which are no results */
    bool is_torn;   /* something follows it */
};

/* Goes through an open file from its start. A result of a newer version is an error. */
int results_read(int fd, struct results_reading *reading, struct error *error);

struct results {
    int fd; /* open for appending */
    int64_t length;
    usec_t sync_at; /* NEVER while all is on the disk */
};

/* Adds a whole line, or nothing. Returns 0 or a negative errno. */
int results_append(struct results *results, const struct buf *line);

/* Ends a last line that a crash left open, so that the next does not join it. */
int results_end_line(struct results *results);

int results_sync(struct results *results);
