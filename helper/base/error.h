/* A function that can fail returns a negative errno, and explains itself in a struct error. */
#pragma once

#include "helper/base/memory.h"

/* Says what failed, on what, why, and what to do next. No "custody: " and no line end. */
struct error {
    char text[1024];
};

/* Stores the message and returns -code. `error` may be NULL, and its text may be an argument. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same for the current errno, with ": " and its description added. */
int error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
