/* What is behind custody_options. */
#pragma once

#include <stdbool.h>

#include "helper/base/error.h"
#include "supervisor/lib/custody.h"

#define STREAM_COUNT 3

struct setting {
    char *name;  /* NULL for a secret */
    char *value; /* NULL for an option that takes none */
};

/* The host's descriptor `fd`, which the server is to have as `number`. */
struct placement {
    int fd;
    int number;
};

struct custody_options {
    char *command;
    char *program;
    struct setting *settings;
    size_t setting_count;
    struct placement *kept;
    size_t kept_count;
    int sources[STREAM_COUNT];
    int failure; /* of the first setter that failed */
    struct error error;
};
