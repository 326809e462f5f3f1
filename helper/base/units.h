/* Numbers, durations and sizes as users write them. A parser returns whether all of `text` fitted.
 */
#pragma once

#include <stdbool.h>

#include "helper/base/clock.h"

/* Decimal digits only, from `least` to `most`. */
bool parse_number(const char *text, int64_t least, int64_t most, int64_t *number);

/* Any number in decimal, without printf(): see TEXT_JOIN(). */
struct number_text {
    char text[sizeof "-9223372036854775808"];
};
struct number_text number_text(int64_t number);

/* 200ms, 1.5s, 2m, 1h, 1d, or bare seconds. */
bool parse_duration(const char *text, usec_t *duration);

/* Bytes, or 64K, 512M, 2G, 1T in powers of 1024. */
bool parse_size(const char *text, int64_t *size);
