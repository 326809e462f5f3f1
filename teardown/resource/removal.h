/* Releasing one holding: look, write down what was found, remove it, and look again. */
#pragma once

#include "teardown/resource/kind.h"
#include "teardown/resource/verdict.h"

struct removal {
    const struct resource_kind *kind; /* NULL if this version does not know it */
    struct holding records;           /* its own records, and those of earlier removals */
    const struct release_context *context;
    bool is_final; /* no process of the run is left to make more of it */
};

/* The kind of holding that a record is about, or NULL. */
const char *removal_kind_of(const struct record *record);

/* Adds the holding's resources and scope to `outcome`. Returns whether nothing of it is left. */
bool removal_run(const struct removal *removal, struct outcome *outcome);
