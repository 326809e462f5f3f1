/* A batch's file. It is read once, in any of the encodings that editors save, and copied to a
 * spool, so that it can be a pipe, can change afterwards, and need not fit in memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "helper/base/buf.h"
#include "helper/base/error.h"
#include "supervisor/batch/template.h"

#define INPUT_MAX_LINE ((size_t)1 << 20)
#define INPUT_MAX_TRIALS 10000000
#define INPUT_MAX_LINES (2 * INPUT_MAX_TRIALS)
#define INPUT_MAX_GIBIBYTES 1

/* One trial: where its template is, and which combination of parameters it has. */
struct entry {
    int64_t offset; /* in the spool */
    uint32_t length;
    uint32_t line;
    uint32_t ordinal;     /* among the trials, from 1 */
    uint32_t number;      /* of its template among the file's, from 1 */
    uint32_t combination; /* from 0 */
    uint32_t remaining;   /* how many more trials the template has */
};

/* Start from {.params = ...}. */
struct input {
    const struct texts *params; /* from the command line */
    const char *name;
    FILE *spool;
    bool is_json;
    uint32_t count; /* of trials */
};

/* `path` is "-" for stdin. */
int input_read(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);

/* Moves `entry`, which starts as {0}, on to the next. Returns 1, 0 after the last, or -errno. */
int input_next(const struct input *input, struct entry *entry, struct error *error);

/* Moves `entry` on to the last trial of its template. */
void input_skip_template(struct entry *entry);

/* Reads the entry's template, in place of what `template` held. */
int input_template(const struct input *input, const struct entry *entry, struct template *template,
                   struct error *error);
