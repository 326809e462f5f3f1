/* Finds where each trial of a batch's file begins and ends. Most take one line, but a shell command
 * goes on after a backslash, and JSON objects may be indented over lines or stand in an array. */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"
#include "helper/base/error.h"

#define SPLITTER_MAX_TEXT ((size_t)1 << 20)

/* Start from {.take = ..., .context = ...}, and set `is_json` before the first trial. */
struct splitter {
    /* Is given each trial's text, and the line where that begins. */
    int (*take)(void *context, const struct buf *text, uint32_t line, struct error *error);
    void *context;
    bool is_json;
    struct buf text;     /* of the trial that has begun */
    uint32_t line;       /* where it began; after an error, the line at fault */
    size_t depth;        /* of brackets within it */
    uint32_t array_line; /* where the open array began, or 0 */
};

/* Whether the line is blank or a comment. */
bool splitter_skips(const char *line);

int splitter_feed(struct splitter *splitter, const char *line, uint32_t number,
                  struct error *error);

/* At the end of the file. */
int splitter_finish(struct splitter *splitter, struct error *error);

void splitter_free(struct splitter *splitter);
