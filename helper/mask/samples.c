#include "helper/mask/samples.h"

#include <string.h>

#include "helper/base/memory.h"

enum {
    LONGEST_STRIDE = 24,
    HASH_BITS = 20,
    SLOTS_A_SAMPLE = 32,
    SLOTS_A_BUCKET = 16,
    PLACES_TRIED = 8,    /* in a pattern, for samples that others do not share */
    MOST_STEPS = 16,     /* along a chain, before the scanner is left to decide */
    COMPARED_A_BYTE = 8, /* the same for a text's comparisons, which could take quadratic time */
    ROUND = 64,          /* samples that are filtered at a time */
};

struct sample {
    uint64_t word;
    uint32_t next;
    uint32_t start; /* of its pattern */
    uint32_t length;
    uint32_t offset; /* in the pattern */
};

static void drop_index(struct samples *samples)
{
    free(samples->filter);
    free(samples->buckets);
    free(samples->items);
    samples->filter = NULL;
    samples->buckets = NULL;
    samples->items = NULL;
}

void samples_free(struct samples *samples)
{
    drop_index(samples);
    buf_free(&samples->patterns);
    free(samples->ends);
}

void samples_add(struct samples *samples, const char *bytes, size_t length)
{
    drop_index(samples);
    buf_add(&samples->patterns, bytes, length);
    samples->ends = memory_grow(samples->ends, samples->count, sizeof *samples->ends);
    samples->ends[samples->count++] = (uint32_t)samples->patterns.length;
}

static inline uint64_t word_at(const char *bytes, uint64_t mask)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word & mask;
}

static inline size_t slot_of(const struct samples *samples, const char *bytes)
{
    uint64_t hash = word_at(bytes, samples->mask) * UINT64_C(0x9E3779B97F4A7C15);
    return hash >> (64 - HASH_BITS) & samples->slots;
}

static uint32_t start_of(const struct samples *samples, size_t pattern)
{
    return pattern ? samples->ends[pattern - 1] : 0;
}

/* A wider sample is more selective, and a narrower one allows a longer stride. Returns the width.
 */
static size_t choose_shape(struct samples *samples)
{
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; i < samples->count; i++)
        if (samples->ends[i] - start_of(samples, i) < shortest)
            shortest = samples->ends[i] - start_of(samples, i);
    size_t width = shortest >= 24 ? 8 : shortest >= 11 ? 6 : shortest >= 7 ? 5 : 4;
    samples->stride = shortest - width < LONGEST_STRIDE ? shortest - width + 1 : LONGEST_STRIDE;
    samples->mask = 0;
    memset(&samples->mask, 0xFF, width);
    return width;
}

/* How many of the samples from `bytes` on the filter has already. */
static size_t crowding(const struct samples *samples, const char *bytes)
{
    size_t shared = 0;
    for (size_t i = 0; i < samples->stride; i++)
        shared += samples->filter[slot_of(samples, bytes + i)];
    return shared;
}

/* Tokens share their beginnings, and often with ordinary text, so the end is tried first. */
static size_t choose_offset(const struct samples *samples, const char *pattern, size_t last)
{
    size_t best = last;
    size_t least = crowding(samples, pattern + last);
    for (size_t i = 1; i <= PLACES_TRIED && least > 1; i++) {
        size_t place = last - last * i / PLACES_TRIED;
        size_t shared = crowding(samples, pattern + place);
        best = shared < least ? place : best;
        least = shared < least ? shared : least;
    }
    return best;
}

static void build_index(struct samples *samples)
{
    size_t width = choose_shape(samples);
    size_t total = samples->count * samples->stride;
    uint32_t slots = 1 << 14;
    while (slots < total * SLOTS_A_SAMPLE && slots < 1 << HASH_BITS)
        slots *= 2;
    samples->slots = slots - 1;
    samples->filter = memory_new(slots);
    samples->buckets = memory_new(slots / SLOTS_A_BUCKET * sizeof *samples->buckets);
    samples->items = memory_resize(NULL, total + 1, sizeof *samples->items);
    memset(buf_reserve(&samples->patterns, sizeof(uint64_t)), 0, sizeof(uint64_t));
    uint32_t count = 0;
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t start = start_of(samples, i);
        uint32_t length = samples->ends[i] - start;
        const char *pattern = samples->patterns.data + start;
        size_t place = choose_offset(samples, pattern, length - width - (samples->stride - 1));
        for (size_t offset = place; offset < place + samples->stride; offset++) {
            size_t slot = slot_of(samples, pattern + offset);
            uint32_t *bucket = &samples->buckets[slot / SLOTS_A_BUCKET];
            samples->filter[slot] = 1;
            samples->items[++count] = (struct sample){word_at(pattern + offset, samples->mask),
                                                      *bucket, start, length, (uint32_t)offset};
            *bucket = count;
        }
    }
}

struct text {
    const char *bytes;
    size_t length;
    size_t compared;
};

static bool may_match(const struct samples *samples, struct text *text, size_t at)
{
    uint64_t word = word_at(text->bytes + at, samples->mask);
    uint32_t next = samples->buckets[slot_of(samples, text->bytes + at) / SLOTS_A_BUCKET];
    for (int steps = 0; next; steps++) {
        const struct sample *sample = &samples->items[next];
        next = sample->next;
        if (steps == MOST_STEPS)
            return true;
        if (sample->word != word || sample->offset > at ||
            at - sample->offset + sample->length > text->length)
            continue;
        text->compared += sample->length;
        if (text->compared > text->length * COMPARED_A_BYTE ||
            memcmp(text->bytes + at - sample->offset, samples->patterns.data + sample->start,
                   sample->length) == 0)
            return true;
    }
    return false;
}

/* A bit for each of `count` samples that passes the filter. It has no branch to mispredict. */
static uint64_t filter_round(const struct samples *samples, const char *text, size_t count)
{
    uint64_t passed = 0;
#pragma GCC unroll 4
    while (count-- > 0)
        passed = passed * 2 + samples->filter[slot_of(samples, text + count * samples->stride)];
    return passed;
}

void samples_search(struct samples *samples, const char *text, size_t length,
                    void (*found)(void *context, size_t offset), void *context)
{
    if (!samples->filter)
        build_index(samples);
    struct text searched = {text, length, 0};
    size_t stride = samples->stride;
    size_t total = (length + stride - 1) / stride;
    for (size_t first = 0; first < total; first += ROUND) {
        uint64_t passed = filter_round(samples, text + first * stride,
                                       total - first < ROUND ? total - first : ROUND);
        for (; passed; passed &= passed - 1) {
            size_t at = (first + (size_t)__builtin_ctzll(passed)) * stride;
            if (may_match(samples, &searched, at))
                found(context, at);
        }
    }
}
