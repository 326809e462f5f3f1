/* Numbers strings from 0, in the order in which they first come. Start from {0}. */
#pragma once

#include "helper/base/hash_index.h"
#include "helper/base/texts.h"

struct names {
    struct texts texts; /* by number */
    struct hash_index index;
};

#define AUTO_NAMES __attribute__((cleanup(names_free))) struct names

/* A new name gets the number that was `texts.count`. */
size_t names_number(struct names *names, const char *name);

/* Whether the name is there; if so, its number is stored. */
bool names_find(const struct names *names, const char *name, size_t *number);

void names_free(struct names *names);
