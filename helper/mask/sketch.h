/* A summary of the secrets that is far cheaper to make than their patterns. It clears most short
 * texts, such as a run's own arguments, so that most runs never compile anything. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SKETCH_BITS 15

/* Start from {0}. */
struct sketch {
    uint8_t grams[(1 << SKETCH_BITS) / 8]; /* a bit for the hash of each gram of each spelling */
    size_t missing; /* how many bytes the shortest spelling has fewer than a window */
};

void sketch_add(struct sketch *sketch, const char *secret, size_t length);

/* False only if the text holds no secret and no window. */
bool sketch_may_match(const struct sketch *sketch, const char *bytes, size_t length);
