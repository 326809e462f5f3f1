/* One operand of a report: a batch's folder, or a file of results. */
#pragma once

#include "helper/base/json.h"
#include "supervisor/batch/results.h"

struct source {
    const char *path; /* as it was given */
    /* From the folder; NULL or 0 where it does not say. */
    struct json *batch;
    struct json *machine;
    const char *id;
    const char *file; /* of trials, without its folder */
    int64_t shard;
    int64_t shards;
    int64_t planned;

    bool is_running;
    size_t results; /* those too that an earlier source has */
    size_t duplicates;
    size_t damaged;
    char *other_host; /* one that gave a result, and is not the machine described */
};

typedef int source_handler(void *context, const struct json *result, size_t line,
                           struct error *error);

/* Start from {.path = ...}. The members above `results` are set before a handler is called. */
int source_read(struct source *source, source_handler *on_result, source_handler *on_retry,
                void *context, struct error *error);

void source_free(struct source *source);
