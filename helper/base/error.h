/* A function that can fail returns a negative errno, and explains itself in a struct error. */
#pragma once

#include <stdbool.h>

#include "helper/base/memory.h"

/* Says what failed, on what, why, and what to do next. No "custody: " and no line end. */
struct error {
    char text[1024];
    int code; /* a positive errno; errors are told apart by this, never by their text */
};

/* Stores the message and the code, and returns -code. `error` may be NULL, and its text may be an
 * argument. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same for the current errno, with ": " and its description added. */
int error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether a negative errno says that memory or descriptors ran out. Such a failure tells nothing of
 * what was looked at, so it must never be taken for "there is none". */
bool error_is_shortage(long result);
