/* Seeded property tests. A failure prints its seed, which CUSTODY_TEST_SEED replays alone. */
#pragma once

#include <criterion/criterion.h>
#include <stdint.h>

#include "helper/base/buf.h"

/* A string literal, which may hold NULs, as the two arguments bytes and length. */
#define BYTES(literal) (literal), sizeof(literal) - 1

#define property_assert(condition)                                                                 \
    cr_assert(condition, "%s is false; replay with CUSTODY_TEST_SEED=%llu", #condition,            \
              property_seed())

/* Calls `property` with each of the seeds 1 to `rounds`. */
void property_check(unsigned rounds, void (*property)(void));

unsigned long long property_seed(void);

/* From 0 to `bound` - 1. */
size_t random_below(size_t bound);

/* Adds `count` bytes drawn from `alphabet`. */
void random_text(struct buf *out, const char *alphabet, size_t count);

/* Hands all of `text` to `feed`, in pieces of random sizes. */
void random_split(const struct buf *text,
                  void (*feed)(void *context, const char *bytes, size_t length), void *context);

bool same_bytes(const struct buf *a, const struct buf *b);
