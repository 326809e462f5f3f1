/* A trial's metrics and artifacts, from its folder of outputs to its result. */
#pragma once

#include "supervisor/outputs/artifacts.h"

#define ARTIFACTS_FOLDER "artifacts"

/* Start from {0}. */
struct collection {
    struct json *metrics; /* or NULL */
    struct artifacts artifacts;
    char *path;      /* of the artifacts, in the batch's folder */
    bool has_failed; /* in a way that fails the trial; the run has said why */
};

/* The artifacts go to a folder with that `name`, below the batch's. */
void collection_take(struct collection *collection, struct run *run, const char *batch_folder,
                     const char *name);

/* Adds the keys `metrics` and `artifacts`. */
void collection_put(const struct collection *collection, struct json_writer *writer);

void collection_free(struct collection *collection);
