/* The ways to write a secret that the scanner cannot undo: base64, and quoting that does not use
 * backslashes or percent signs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum form {
    FORM_PLAIN,  /* a run of line ends counts as one LF */
    FORM_BASE64, /* line ends do not count */
    FORM_COUNT,
};

struct spelling_sink {
    void (*whole)(void *context, enum form form, const char *bytes, size_t length);
    void (*window)(void *context, const char *bytes); /* may be NULL; each is part of a whole */
    void *context;
};

/* Gives the windows of a secret, then each spelling of it and of its longer lines. The secret has
 * no line end at either edge, and 4 or more other bytes. */
void spellings_list(const char *bytes, size_t length, bool is_guess,
                    const struct spelling_sink *sink);
