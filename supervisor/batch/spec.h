/* One trial of a batch as the options of a run. */
#pragma once

#include "supervisor/batch/input.h"
#include "supervisor/options/options.h"

#define SPEC_MAX_ID 1024

/* Start from {0}. */
struct spec {
    char *id;
    bool is_named;          /* its line gave the id */
    struct texts params;    /* NAME=VALUE */
    struct options options; /* not yet completed */
    uint64_t id_hash;
    uint64_t options_hash; /* of all but the command, however it was written */
    uint64_t hash;         /* of that and the command */
};

#define AUTO_SPEC __attribute__((cleanup(spec_free))) struct spec

/* The entry's trial, with its parameters filled in. `batch` has the defaults. */
int spec_make(struct spec *spec, const struct options *batch, const struct template *template,
              const struct entry *entry, struct error *error);

/* The same, with the template read from the spool. */
int spec_read(struct spec *spec, const struct options *batch, const struct input *input,
              const struct entry *entry, struct error *error);

/* Completes the options, with the variables and the TMPDIR that every trial gets. */
int spec_complete(struct spec *spec, size_t slot, uint32_t repeat, struct error *error);

void spec_free(struct spec *spec);

/* Whether an option of `custody batch` is a default for its trials, and not its own. */
bool spec_is_default(const char *name);
