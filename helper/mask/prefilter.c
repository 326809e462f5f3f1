#include "helper/mask/prefilter.h"

#include "helper/base/memory.h"

enum {
    HASH_BITS = 20,
    SLOTS_PER_GRAM = 256, /* a false stop costs as much as passing over dozens of bytes */
};

enum byte_kind {
    ORDINARY,
    LINE_END,
    ESCAPE,
};

static const uint8_t kinds[256] = {
    ['\n'] = LINE_END,
    ['\r'] = LINE_END,
    ['\\'] = ESCAPE,
    ['%'] = ESCAPE,
};

/* Shifts a byte in so that a gram is the little-endian number of its bytes. */
static uint32_t roll(uint32_t gram, char byte)
{
    return gram >> 8 | (uint32_t)(uint8_t)byte << 24;
}

static uint8_t *slot(const struct prefilter *filter, uint32_t gram)
{
    return &filter->table[(gram * 0x9E3779B1u >> (32 - HASH_BITS)) & filter->mask];
}

void prefilter_free(struct prefilter *filter)
{
    free(filter->grams);
    free(filter->table);
}

void prefilter_add(struct prefilter *filter, const char *pattern)
{
    uint32_t gram = 0;
    for (int taken = 0; taken < GRAM_BYTES; pattern++) {
        if (!is_line_end(*pattern)) {
            gram = roll(gram, *pattern);
            taken++;
        }
    }
    if (filter->count > 0 && filter->grams[filter->count - 1] == gram)
        return;
    filter->grams = memory_grow(filter->grams, filter->count, sizeof gram);
    filter->grams[filter->count++] = gram;
}

void prefilter_build(struct prefilter *filter)
{
    uint32_t slots = 4096;
    while (slots < filter->count * SLOTS_PER_GRAM && slots < 1u << HASH_BITS)
        slots *= 2;
    free(filter->table);
    filter->table = memory_new(slots);
    filter->mask = slots - 1;
    for (size_t i = 0; i < filter->count; i++)
        *slot(filter, filter->grams[i]) = 1;
}

/* The offset of the first escape, or of the last byte of the first gram; else `length`. */
static size_t find_stop(const struct prefilter *filter, const char *bytes, size_t at, size_t length)
{
    for (uint32_t gram = 0; at < length; at++) {
        uint8_t kind = kinds[(uint8_t)bytes[at]];
        if (__builtin_expect(kind != ORDINARY, 0)) {
            if (kind == ESCAPE)
                break;
            continue;
        }
        gram = roll(gram, bytes[at]);
        if (*slot(filter, gram))
            break;
    }
    return at;
}

struct candidate prefilter_next(const struct prefilter *filter, const char *bytes, size_t from,
                                size_t length)
{
    size_t stop = find_stop(filter, bytes, from, length);
    struct candidate candidate = {.start = stop, .end = stop < length ? stop + 1 : length};
    for (size_t at = stop, taken = 1; at > from && taken < GRAM_BYTES; at--) {
        if (!is_line_end(bytes[at - 1])) {
            candidate.start = at - 1;
            taken++;
        }
    }
    return candidate;
}
