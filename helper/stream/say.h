/* custody's own messages: masked, and inert on a terminal. */
#pragma once

#include "helper/base/texts.h"
#include "helper/mask/secrets.h"

/* Adds "custody: ", the text and a newline. Without `secrets`, those of the environment are masked.
 */
void say_compose(struct buf *out, struct secrets *secrets, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* The same, without `secrets`. */
void say_into(struct buf *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds just `text`, masked, for when the secrets have not been gathered yet. */
void say_masked_with(const struct texts *values, const char *text, struct buf *out);

/* Prints such a line to stderr, blocking. For when no run is at stake. */
void say(struct secrets *secrets, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints a line to stdout, with no prefix, masked by heuristics. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
