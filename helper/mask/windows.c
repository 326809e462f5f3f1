#include "helper/mask/windows.h"

#include "helper/base/memory.h"
#include "helper/mask/prefilter.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define MULTIPLIER 0x9E3779B1u

/* Every window covers a gram that begins at a multiple of 4, so only those are looked up. */
#define ROUND_BYTES 64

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

static uint32_t bits_of(uint32_t hash)
{
    return 1u << (hash >> 4 & 31) | 1u << (hash >> 9 & 31);
}

static void build_filter(struct windows *windows)
{
    unsigned bits = 10;
    while (bits < 18 && (size_t)1 << bits < windows->grams.count * 2)
        bits++;
    windows->shift = 32 - bits;
    windows->filter = memory_new(sizeof *windows->filter << bits);
    for (size_t i = 0; i < windows->grams.size; i++) {
        uint32_t hash = (uint32_t)windows->grams.slots[i] * MULTIPLIER;
        if (windows->grams.slots[i])
            windows->filter[hash >> windows->shift] |= bits_of(hash);
    }
}

/* Moves `at` on to the first round in which grams pass the filter, and gives a bit for each. */
typedef unsigned round_finder(const struct windows *windows, const char *text, size_t *at,
                              size_t length);

static unsigned find_portably(const struct windows *windows, const char *text, size_t *at,
                              size_t length)
{
    for (size_t round = *at; round < length; round += ROUND_BYTES) {
        unsigned passed = 0;
#pragma GCC unroll 16
        for (size_t i = 0; i < ROUND_BYTES / GRAM_BYTES; i++) {
            uint32_t gram;
            memcpy(&gram, text + round + i * GRAM_BYTES, sizeof gram);
            uint32_t hash = le32toh(gram) * MULTIPLIER;
            passed |= (unsigned)!(bits_of(hash) & ~windows->filter[hash >> windows->shift]) << i;
        }
        if (passed) {
            *at = round;
            return passed;
        }
    }
    return 0;
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static unsigned
find_avx2(const struct windows *windows, const char *text, size_t *at, size_t length)
{
    const __m256i low = _mm256_set1_epi32(31);
    const __m256i shift = _mm256_set1_epi32((int)windows->shift);
    for (size_t round = *at; round < length; round += ROUND_BYTES) {
        unsigned passed = 0;
#pragma GCC unroll 2
        for (int half = 0; half < 2; half++) {
            __m256i grams = _mm256_loadu_si256((const __m256i *)(text + round) + half);
            __m256i hash = _mm256_mullo_epi32(grams, _mm256_set1_epi32((int)MULTIPLIER));
            __m256i words = _mm256_i32gather_epi32((const int *)windows->filter,
                                                   _mm256_srlv_epi32(hash, shift), 4);
            __m256i both = _mm256_and_si256(
                _mm256_srlv_epi32(words, _mm256_and_si256(_mm256_srli_epi32(hash, 4), low)),
                _mm256_srlv_epi32(words, _mm256_and_si256(_mm256_srli_epi32(hash, 9), low)));
            passed |= (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(both, 31)))
                      << 8 * half;
        }
        if (passed) {
            *at = round;
            return passed;
        }
    }
    return 0;
}
#endif

static round_finder *fastest_finder(void)
{
#if defined(__x86_64__)
    if (strcmp(squeeze_ways()->name, "avx2") == 0)
        return find_avx2;
#endif
    return find_portably;
}

/* Whether a window begins at the offset, or so little before it that no other gram stands for it. */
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
    round_finder *find = fastest_finder();
    unsigned passed;
    for (size_t round = 0; (passed = find(windows, text, &round, length)); round += ROUND_BYTES) {
        for (; passed; passed &= passed - 1) {
            size_t at = round + (size_t)__builtin_ctz(passed) * GRAM_BYTES;
            if (is_in_window(windows, text, at, length))
                found(context, at);
        }
    }
}
