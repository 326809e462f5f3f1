#include "helper/base/hash_index.h"

#include "helper/base/memory.h"

#define FIRST_SIZE 16

struct hash_slot {
    uint32_t hash;
    uint32_t number; /* the position plus one; 0 in a free slot */
};

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

static struct hash_slot *slot_at(const struct hash_index *index, uint32_t hash, size_t steps)
{
    return &index->slots[(hash + steps) & (index->size - 1)];
}

static void place(struct hash_index *index, struct hash_slot slot)
{
    size_t steps = 0;
    while (slot_at(index, slot.hash, steps)->number)
        steps++;
    *slot_at(index, slot.hash, steps) = slot;
    index->count++;
}

static void enlarge(struct hash_index *index)
{
    struct hash_index old = *index;
    size_t size = old.size ? old.size * 2 : FIRST_SIZE;
    *index = (struct hash_index){memory_new(size * sizeof *old.slots), size, 0};
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].number)
            place(index, old.slots[i]);
    free(old.slots);
}

void hash_index_add(struct hash_index *index, uint64_t hash, size_t position)
{
    if (index->count * 2 >= index->size)
        enlarge(index);
    place(index, (struct hash_slot){(uint32_t)(hash >> 32), (uint32_t)position + 1});
}

bool hash_index_next(const struct hash_index *index, struct hash_search *search)
{
    uint32_t hash = (uint32_t)(search->hash >> 32);
    while (index->size > 0) {
        const struct hash_slot *slot = slot_at(index, hash, search->steps++);
        if (!slot->number)
            break;
        search->position = slot->number - 1;
        if (slot->hash == hash)
            return true;
    }
    return false;
}
