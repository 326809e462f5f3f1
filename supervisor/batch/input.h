/* A batch's file. It is read once, in any of the encodings that editors save, and copied to a
 * spool, so that it can be a pipe, can change afterwards, and need not fit in memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "helper/base/buf.h"
#include "helper/base/error.h"

#define INPUT_MAX_LINE ((size_t)1 << 20)
#define INPUT_MAX_TRIALS 10000000
#define INPUT_MAX_LINES (2 * INPUT_MAX_TRIALS)
#define INPUT_MAX_GIBIBYTES 1

/* Where a trial's line is. Comments and blank lines have no entry. */
struct entry {
    int64_t offset; /* in the spool */
    uint32_t length;
    uint32_t line;
    uint32_t ordinal; /* from 1 */
};

/* Start from {0}. */
struct input {
    const char *name;
    FILE *spool;
    bool is_json;
    uint32_t count;
};

/* `path` is "-" for stdin. */
int input_read(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);

/* Moves `entry`, which starts as {0}, on to the next. Returns 1, 0 after the last, or -errno. */
int input_next(const struct input *input, struct entry *entry, struct error *error);

/* Adds the line's text. */
int input_text(const struct input *input, const struct entry *entry, struct buf *text,
               struct error *error);
