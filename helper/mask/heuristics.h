/* Finds secrets that the user did not name, from the text around them. */
#pragma once

#include <stdbool.h>

#include "helper/mask/spans.h"

/* Whether the key has token, secret or password in it, in any case. */
bool heuristics_is_secret_key(const char *key, size_t length);

struct heuristic_match {
    const char *key; /* "password" for a URL's */
    size_t key_length;
    const char *value;
    size_t value_length;
    bool delimited; /* by quotes, or the syntax of a URL */
};

/* Reports Authorization values and the values of secret keys, and then URL passwords. */
void heuristics_each(const char *bytes, size_t length,
                     void (*found)(void *, const struct heuristic_match *), void *context);

/* Adds all of those, and tokens of well-known formats. */
void heuristics_find(const char *bytes, size_t length, struct spans *found);
