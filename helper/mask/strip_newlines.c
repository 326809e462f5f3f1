#include "helper/mask/strip_newlines.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define HAS_NEON
#include <arm_neon.h>
#endif

#define INLINE __attribute__((always_inline)) static inline

static void strip_newlines_portably(const char *bytes, size_t cells, const struct squeezed *out)
{
    char *text = out->text;
    uint32_t length = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        uint64_t leads = 0;
        for (size_t i = 0; i < CELL_BYTES; i++, bytes++) {
            text[length] = *bytes;
            length += !is_line_end(*bytes);
            leads |= (uint64_t)is_escape_lead(*bytes) << i;
        }
        out->ends[cell] = length;
        out->leads[cell] = leads;
    }
}

#if defined(__x86_64__) || defined(HAS_NEON)

/* A bit for each byte of a cell that is one of the two. */
typedef uint64_t finder(const char *cell, char one, char other);
typedef void copier(char *to, const char *cell);

/* Each line end is closed up by copying what follows it once more. That is done for two whether
 * they are there or not, since a branch that depends on the length of a line is mispredicted. */
INLINE void strip_newlines_with(const char *bytes, size_t cells, const struct squeezed *out,
                                finder *find, copier *copy)
{
    const struct squeezed into = *out;
    char *to = into.text;
    for (size_t cell = 0; cell < cells; cell++, bytes += CELL_BYTES) {
        uint64_t line_ends = find(bytes, '\n', '\r');
        into.leads[cell] = find(bytes, '\\', '%');
        copy(to, bytes);
        do {
#pragma GCC unroll 2
            for (int i = 0; i < 2; i++) {
                size_t after = (size_t)__builtin_ctzll(line_ends | UINT64_C(1) << 63) + 1;
                to -= line_ends != 0;
                copy(to + after, bytes + after);
                line_ends &= line_ends - 1;
            }
        } while (line_ends);
        to += CELL_BYTES;
        into.ends[cell] = (uint32_t)(to - into.text);
    }
}

INLINE void copy_plainly(char *to, const char *cell)
{
    memcpy(to, cell, CELL_BYTES);
}

#endif

#if defined(__x86_64__)

#define AVX2 __attribute__((target("avx2")))

AVX2 INLINE uint64_t find_avx2(const char *cell, char one, char other)
{
    uint64_t found = 0;
#pragma GCC unroll 2
    for (int at = 0; at < CELL_BYTES; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(cell + at));
        __m256i hits = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(one)),
                                       _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(other)));
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(hits) << at;
    }
    return found;
}

AVX2 INLINE void copy_avx2(char *to, const char *cell)
{
    _mm256_storeu_si256((__m256i *)to, _mm256_loadu_si256((const __m256i *)cell));
    _mm256_storeu_si256((__m256i *)to + 1, _mm256_loadu_si256((const __m256i *)cell + 1));
}

AVX2 static void strip_newlines_avx2(const char *bytes, size_t cells, const struct squeezed *out)
{
    strip_newlines_with(bytes, cells, out, find_avx2, copy_avx2);
}

INLINE uint64_t find_sse2(const char *cell, char one, char other)
{
    uint64_t found = 0;
#pragma GCC unroll 4
    for (int at = 0; at < CELL_BYTES; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(cell + at));
        __m128i hits = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(one)),
                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8(other)));
        found |= (uint64_t)(uint32_t)_mm_movemask_epi8(hits) << at;
    }
    return found;
}

static void strip_newlines_sse2(const char *bytes, size_t cells, const struct squeezed *out)
{
    strip_newlines_with(bytes, cells, out, find_sse2, copy_plainly);
}

/* __builtin_cpu_supports() would ask at every start, which is slow in a virtual machine. */
__attribute__((target("xsave"))) static bool has_avx2(void)
{
    enum {
        WIDE_REGISTERS_SAVED = 6
    };
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_OSXSAVE) &&
           (_xgetbv(0) & WIDE_REGISTERS_SAVED) == WIDE_REGISTERS_SAVED &&
           __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
}

const struct strip_newlines_way *strip_newlines_ways(void)
{
    static const struct strip_newlines_way ways[] = {{"avx2", strip_newlines_avx2},
                                                     {"sse2", strip_newlines_sse2},
                                                     {"portable", strip_newlines_portably},
                                                     {0}};
    static const struct strip_newlines_way *usable;
    if (!usable)
        usable = has_avx2() ? ways : ways + 1;
    return usable;
}

#elif defined(HAS_NEON)

INLINE uint8x16_t weigh_neon(const char *bytes, char one, char other)
{
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t text = vld1q_u8((const uint8_t *)bytes);
    return vandq_u8(weights, vorrq_u8(vceqq_u8(text, vdupq_n_u8((uint8_t)one)),
                                      vceqq_u8(text, vdupq_n_u8((uint8_t)other))));
}

/* NEON cannot gather a bit from each byte, so each gets a bit of its own and pairs are added. */
INLINE uint64_t find_neon(const char *cell, char one, char other)
{
    uint8x16_t low = vpaddq_u8(weigh_neon(cell, one, other), weigh_neon(cell + 16, one, other));
    uint8x16_t high =
        vpaddq_u8(weigh_neon(cell + 32, one, other), weigh_neon(cell + 48, one, other));
    uint8x16_t all = vpaddq_u8(low, high);
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(all, all)), 0);
}

static void strip_newlines_neon(const char *bytes, size_t cells, const struct squeezed *out)
{
    strip_newlines_with(bytes, cells, out, find_neon, copy_plainly);
}

const struct strip_newlines_way *strip_newlines_ways(void)
{
    static const struct strip_newlines_way ways[] = {
        {"neon", strip_newlines_neon}, {"portable", strip_newlines_portably}, {0}};
    return ways;
}

#else

const struct strip_newlines_way *strip_newlines_ways(void)
{
    static const struct strip_newlines_way ways[] = {{"portable", strip_newlines_portably}, {0}};
    return ways;
}

#endif
