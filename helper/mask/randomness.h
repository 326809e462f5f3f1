/* Tells the random-looking part of a secret from the ordinary text around it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A flag for each byte, to be freed. Words, short numbers and what separates them are ordinary. */
bool *randomness_find(const char *bytes, size_t length);

/* If no part of a phrase of plain words is random, the secret is how they follow each other. */
bool randomness_is_phrase(const char *bytes, size_t length, const bool *is_random);

/* Whether the bytes hold parts of two words. */
bool randomness_joins_words(const char *bytes, size_t length);
