/* The trials by their ids. It is a hash table in a temporary file, so that memory stays flat. */
#pragma once

#include <stdint.h>

#include "helper/base/error.h"

struct index {
    int fd;
    uint64_t size;
};

struct indexed {
    uint64_t id_hash;
    uint64_t hash;
    uint32_t ordinal;
    uint32_t line;
};

int index_open(struct index *index, uint32_t count, struct error *error);

/* Returns 1, having filled `trial` in, if one has its `id_hash`; else 0. */
int index_find(const struct index *index, struct indexed *trial, struct error *error);

/* The same, but if none has, this one is added. */
int index_add(const struct index *index, struct indexed *trial, struct error *error);
