#include "helper/mask/windows.h"

#include "helper/base/memory.h"
#include "helper/mask/prefilter.h"

#define FILTER_BITS 18

/* Every window covers a gram that begins at a multiple of 4, so only those are looked up. */
#define ROUND_GRAMS 64

static uint64_t *slot_of(const struct number_set *set, uint64_t number)
{
    for (uint64_t hash = (number ^ number >> 29) * UINT64_C(0x9E3779B97F4A7C15) >> 36;; hash++) {
        uint64_t *slot = &set->slots[hash & (set->size - 1)];
        if (*slot == 0 || *slot == number)
            return slot;
    }
}

static bool set_has(const struct number_set *set, uint64_t number)
{
    return set->count > 0 && *slot_of(set, number) != 0;
}

static void set_add(struct number_set *set, uint64_t number)
{
    if (set->count * 2 >= set->size) {
        struct number_set old = *set;
        set->size = old.size ? old.size * 2 : 512;
        set->slots = memory_new(set->size * sizeof *set->slots);
        for (size_t i = 0; i < old.size; i++)
            if (old.slots[i])
                *slot_of(set, old.slots[i]) = old.slots[i];
        free(old.slots);
    }
    uint64_t *slot = slot_of(set, number);
    set->count += *slot != number;
    *slot = number;
}

/* A gram may be all zeros, which a set cannot hold. */
static uint64_t gram_key(uint32_t gram)
{
    return UINT64_C(1) << 32 | gram;
}

void windows_free(struct windows *windows)
{
    free(windows->whole.slots);
    free(windows->grams.slots);
    free(windows->filter);
}

void windows_add(struct windows *windows, const char *bytes)
{
    uint64_t window = window_at(bytes);
    if (windows_has(windows, window))
        return;
    free(windows->filter);
    windows->filter = NULL;
    set_add(&windows->whole, window);
    for (int at = 0; at + GRAM_BYTES <= WINDOW_BYTES; at++)
        set_add(&windows->grams, gram_key((uint32_t)(window >> 8 * at)));
}

bool windows_has(const struct windows *windows, uint64_t window)
{
    return set_has(&windows->whole, window);
}

bool windows_has_gram(const struct windows *windows, uint32_t gram)
{
    return set_has(&windows->grams, gram_key(gram));
}

static uint32_t hash_of(uint32_t gram)
{
    return gram * 0x9E3779B1u >> (32 - FILTER_BITS);
}

static void build_filter(struct windows *windows)
{
    windows->filter = memory_new((size_t)1 << FILTER_BITS);
    for (size_t i = 0; i < windows->grams.size; i++)
        if (windows->grams.slots[i])
            windows->filter[hash_of((uint32_t)windows->grams.slots[i])] = 1;
}

static uint32_t gram_at(const char *bytes)
{
    uint32_t gram;
    memcpy(&gram, bytes, sizeof gram);
    return le32toh(gram);
}

/* A bit for each of `count` grams that passes the filter. It has no branch to mispredict. */
static uint64_t filter_round(const uint8_t *filter, const char *text, size_t count)
{
    uint64_t passed = 0;
#pragma GCC unroll 16
    while (count-- > 0)
        passed = passed * 2 + filter[hash_of(gram_at(text + count * GRAM_BYTES))];
    return passed;
}

/* Whether a window begins at the offset, or so little before it that no other gram stands for it.
 */
static bool is_in_window(const struct windows *windows, const char *text, size_t at, size_t length)
{
    for (size_t back = 0; back < GRAM_BYTES && back <= at; back++)
        if (at - back + WINDOW_BYTES <= length && windows_has(windows, window_at(text + at - back)))
            return true;
    return false;
}

void windows_search(struct windows *windows, const char *text, size_t length,
                    void (*found)(void *context, size_t offset), void *context)
{
    if (windows->whole.count == 0)
        return;
    if (!windows->filter)
        build_filter(windows);
    size_t total = length / GRAM_BYTES;
    for (size_t first = 0; first < total; first += ROUND_GRAMS) {
        uint64_t passed = filter_round(windows->filter, text + first * GRAM_BYTES,
                                       total - first < ROUND_GRAMS ? total - first : ROUND_GRAMS);
        for (; passed; passed &= passed - 1) {
            size_t at = (first + (size_t)__builtin_ctzll(passed)) * GRAM_BYTES;
            if (windows_has_gram(windows, gram_at(text + at)) &&
                is_in_window(windows, text, at, length))
                found(context, at);
        }
    }
}
