/* A hash table of positions in an array that someone else keeps. Start from {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_index {
    struct hash_slot *slots;
    size_t size;
    size_t count;
};

struct hash_search {
    uint64_t hash; /* its upper half is what counts */
    size_t steps;
    size_t position;
};

void hash_index_free(struct hash_index *index);
void hash_index_add(struct hash_index *index, uint64_t hash, size_t position);

/* Moves a search, which starts from {.hash = ...}, to the next position that may hold the item. */
bool hash_index_next(const struct hash_index *index, struct hash_search *search);
