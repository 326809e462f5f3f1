/* Reads one JSON or percent escape from text that may be cut off. */
#pragma once

#include "helper/base/utf8.h"

enum escape_status {
    ESCAPE_OK,
    ESCAPE_INVALID,
    ESCAPE_CUT, /* valid so far, but the text ends */
};

struct escape {
    size_t width; /* of the escape as written */
    size_t length;
    char bytes[UTF8_MAX_BYTES]; /* what it stands for */
};

/* `text` begins with a backslash. A surrogate pair is one escape; half of one is invalid. */
enum escape_status escape_read_json(const char *text, size_t length, struct escape *escape);

/* `text` begins with a percent sign. */
enum escape_status escape_read_percent(const char *text, size_t length, struct escape *escape);
