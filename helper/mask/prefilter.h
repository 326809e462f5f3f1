/* Passes quickly over text in which no pattern can begin. It knows a pattern by its gram: the first
 * four bytes, line ends aside. It may stop at a false positive, but never passes over a gram or the
 * start of an escape. */
#pragma once

#include "helper/mask/strip_newlines.h"

#define GRAM_BYTES 4

/* Start from {0}. */
struct prefilter {
    uint32_t *grams;
    size_t count;
    uint8_t *table; /* by a gram's hash: whether any pattern has it */
    uint32_t mask;
};

/* Offsets of bytes that need a closer look. No pattern begins before `start`. */
struct candidate {
    size_t start;
    size_t end;
};

void prefilter_free(struct prefilter *filter);

/* The pattern must hold a whole gram. */
void prefilter_add(struct prefilter *filter, const char *pattern);

/* Must come between adding and searching. */
void prefilter_build(struct prefilter *filter);

/* The first candidate from offset `from` on. The last few bytes of the text always are one. */
struct candidate prefilter_next(const struct prefilter *filter, const char *bytes, size_t from,
                                size_t length);
