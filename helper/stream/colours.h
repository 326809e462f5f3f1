/* Takes a terminal's escape sequences, such as colours, out of a stream. How the stream was split
 * changes nothing. */
#pragma once

#include "helper/base/buf.h"

/* Start from COLOURS_IN_TEXT. */
enum colours_state {
    COLOURS_IN_TEXT,
    COLOURS_IN_ESCAPE,
    COLOURS_IN_PARAMETERS, /* after ESC [ */
    COLOURS_IN_COMMAND,    /* after ESC ], as for a link or a title */
};

/* Adds the rest to `out`. A line end always ends a sequence, and is kept. */
void colours_strip(enum colours_state *state, const char *bytes, size_t length, struct buf *out);
