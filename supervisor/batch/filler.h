/* Makes the commands and option values of one trial, with its parameters filled in. */
#pragma once

#include "helper/base/json.h"
#include "helper/base/texts.h"

/* Start from {.values = ...}. */
struct filler {
    const struct texts *values; /* NAME=VALUE */
    size_t filled;              /* bytes so far, which are bounded */
};

/* Returns the text filled in, to be freed; or NULL. */
char *filler_copy(struct filler *filler, const char *text, bool is_shell, struct error *error);

/* Adds the words that have a shell run `text` if `is_command`; else `text` as one word. */
int filler_add_text(struct filler *filler, const char *text, bool is_command, struct texts *words,
                    struct error *error);

/* The same for a member of a line, which may also be an array of words. */
int filler_add_json(struct filler *filler, const struct json *value, bool is_command,
                    struct texts *words, struct error *error);
