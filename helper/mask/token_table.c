#include "helper/mask/token_table.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#if __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#endif
#ifndef CPU_FEATURE_ACTIVE /* before glibc 2.34 */
#define CPU_FEATURE_ACTIVE(feature) __builtin_cpu_supports("avx2")
#endif
#define WITH_AVX2
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* A new format needs only a row. */
const struct token_format token_formats[] = {
    {"ghp_", BODY_ALPHANUMERIC, 20, 0}, /* GitHub */
    {"gho_", BODY_ALPHANUMERIC, 20, 0},
    {"ghu_", BODY_ALPHANUMERIC, 20, 0},
    {"ghs_", BODY_DOTTED, 30, 12},
    {"ghr_", BODY_ALPHANUMERIC, 20, 0},
    {"github_pat_", BODY_WORD, 22, 16},
    {"glpat-", BODY_DOTTED, 20, 0}, /* GitLab */
    {"glptt-", BODY_DOTTED, 20, 0},
    {"glrt-", BODY_DOTTED, 20, 0},
    {"gldt-", BODY_DOTTED, 20, 0},
    {"gsk_", BODY_ALPHANUMERIC, 40, 0},     /* Groq */
    {"sk-", BODY_URL, 20, 16},              /* OpenAI, Anthropic and others */
    {"sk_live_", BODY_ALPHANUMERIC, 16, 0}, /* Stripe */
    {"sk_test_", BODY_ALPHANUMERIC, 16, 0},
    {"rk_live_", BODY_ALPHANUMERIC, 16, 0},
    {"rk_test_", BODY_ALPHANUMERIC, 16, 0},
    {"whsec_", BODY_ALPHANUMERIC, 24, 0},
    {"AKIA", BODY_UPPER, 16, 0}, /* AWS */
    {"ASIA", BODY_UPPER, 16, 0},
    {"AIza", BODY_URL, 30, 0}, /* Google */
    {"GOCSPX-", BODY_URL, 24, 0},
    {"ya29.", BODY_DOTTED, 30, 0},
    {"xoxa-", BODY_URL, 20, 8}, /* Slack */
    {"xoxb-", BODY_URL, 20, 8},
    {"xoxc-", BODY_URL, 20, 8},
    {"xoxe-", BODY_URL, 20, 8},
    {"xoxp-", BODY_URL, 20, 8},
    {"xoxr-", BODY_URL, 20, 8},
    {"xoxs-", BODY_URL, 20, 8},
    {"xapp-1-", BODY_URL, 20, 8},
    {"hf_", BODY_ALPHANUMERIC, 30, 0},      /* Hugging Face */
    {"hvs.", BODY_URL, 24, 12},             /* Vault */
    {"npm_", BODY_ALPHANUMERIC, 30, 0},     /* npm */
    {"pypi-Ag", BODY_URL, 30, 0},           /* PyPI */
    {"dckr_pat_", BODY_URL, 24, 0},         /* Docker Hub */
    {"dop_v1_", BODY_ALPHANUMERIC, 40, 0},  /* DigitalOcean */
    {"dtn_", BODY_ALPHANUMERIC, 40, 0},     /* Daytona */
    {"e2b_", BODY_ALPHANUMERIC, 32, 0},     /* E2B */
    {"AGE-SECRET-KEY-", BODY_UPPER, 40, 0}, /* age */
    {"eyJ", BODY_JWT, 20, 0},
    {"BEGIN ", BODY_PEM, 0, 0},
    {"", BODY_UPPER, 0, 0},
};

#define DEPTH 4

#define GROUPS 8
#define BLOCKS_FROM 256 /* shorter text does not repay preparing the groups */

/* For each of a prefix's first bytes, the rows that have that byte there, a bit each. */
static uint64_t rows[DEPTH][128];

/* For vectors, the rows fall into groups, a bit each, that allow a byte's low or high half. */
static unsigned char low[DEPTH][16], high[DEPTH][16];

/* The halves of bytes that a group allows at each depth, as sets of 16 bits. */
struct group {
    unsigned lows[DEPTH];
    unsigned highs[DEPTH];
};

/* A prefix of three bytes allows any fourth. */
static struct group widened(struct group group, const unsigned char *prefix)
{
    for (size_t depth = 0; depth < DEPTH; depth++) {
        group.lows[depth] |= prefix[depth] ? 1U << (prefix[depth] & 15) : 0xFFFF;
        group.highs[depth] |= prefix[depth] ? 1U << (prefix[depth] >> 4) : 0xFC;
    }
    return group;
}

/* How many beginnings of words the group lets through. */
static long breadth(const struct group *group)
{
    long product = 1;
    for (size_t depth = 0; depth < DEPTH; depth++)
        product *=
            (long)__builtin_popcount(group->lows[depth]) * __builtin_popcount(group->highs[depth]);
    return product;
}

/* Puts the prefix where it lets the least other text through. */
static void join_group(struct group *groups, const unsigned char *prefix)
{
    size_t best = 0;
    long least = LONG_MAX;
    for (size_t i = 0; i < GROUPS; i++) {
        struct group wider = widened(groups[i], prefix);
        long growth = breadth(&wider) - breadth(&groups[i]);
        if (growth < least) {
            least = growth;
            best = i;
        }
    }
    groups[best] = widened(groups[best], prefix);
}

static void prepare_blocks(void)
{
    static bool prepared;
    if (prepared)
        return;
    prepared = true;
    struct group groups[GROUPS] = {0};
    /* Short prefixes choose first, since they cost a group the most. */
    for (int pass = 0; pass < 2; pass++) {
        for (const struct token_format *format = token_formats; *format->prefix; format++) {
            if ((format->prefix[DEPTH - 1] != 0) == pass)
                join_group(groups, (const unsigned char *)format->prefix);
        }
    }
    for (size_t i = 0; i < GROUPS; i++) {
        for (size_t depth = 0; depth < DEPTH; depth++) {
            for (size_t half = 0; half < 16; half++) {
                low[depth][half] |= (unsigned char)((groups[i].lows[depth] >> half & 1) << i);
                high[depth][half] |= (unsigned char)((groups[i].highs[depth] >> half & 1) << i);
            }
        }
    }
}

static void prepare_rows(void)
{
    if (rows[0][(unsigned char)token_formats[0].prefix[0]])
        return;
    for (size_t i = 0; *token_formats[i].prefix; i++) {
        const unsigned char *prefix = (const unsigned char *)token_formats[i].prefix;
        for (size_t depth = 0; depth < DEPTH; depth++)
            rows[depth][prefix[depth] & 127] |= 1ULL << (i % 64);
    }
}

/* The rows of short prefixes are under the fourth byte 0. */
static inline bool may_begin(const unsigned char *bytes, size_t left)
{
    uint64_t found = UINT64_MAX;
    for (size_t depth = 0; found && depth < DEPTH && depth < left; depth++)
        found &= rows[depth][bytes[depth] & 127] | rows[depth][0];
    return found;
}

#if defined(WITH_AVX2)
#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i groups_at(const unsigned char *bytes, size_t depth)
{
    __m256i block = _mm256_loadu_si256((const void *)(bytes + depth));
    __m256i lows = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)low[depth]));
    __m256i highs = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)high[depth]));
    __m256i halves = _mm256_srli_epi16(block, 4) & _mm256_set1_epi8(15);
    return _mm256_shuffle_epi8(lows, block) & _mm256_shuffle_epi8(highs, halves);
}

AVX2 static size_t skip_with_avx2(const unsigned char *bytes, size_t at, size_t length)
{
    for (; at + 32 + DEPTH <= length; at += 32) {
        __m256i groups = groups_at(bytes + at, 0) & groups_at(bytes + at, 1) &
                         groups_at(bytes + at, 2) & groups_at(bytes + at, 3);
        unsigned hits =
            ~(unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
        for (; hits; hits &= hits - 1) {
            if (may_begin(bytes + at + __builtin_ctz(hits), DEPTH))
                return at + (size_t)__builtin_ctz(hits);
        }
    }
    return at;
}

static size_t skip_blocks(const unsigned char *bytes, size_t at, size_t length)
{
    static int usable = -1;
    if (usable < 0)
        usable = CPU_FEATURE_ACTIVE(AVX2);
    return usable ? skip_with_avx2(bytes, at, length) : at;
}
#elif defined(__aarch64__)
static size_t skip_blocks(const unsigned char *bytes, size_t at, size_t length)
{
    for (; at + 16 + DEPTH <= length; at += 16) {
        uint8x16_t groups = vdupq_n_u8(0xFF);
        for (size_t depth = 0; depth < DEPTH; depth++) {
            uint8x16_t block = vld1q_u8(bytes + at + depth);
            groups &= vqtbl1q_u8(vld1q_u8(low[depth]), block & vdupq_n_u8(15)) &
                      vqtbl1q_u8(vld1q_u8(high[depth]), vshrq_n_u8(block, 4));
        }
        for (size_t i = 0, count = vmaxvq_u8(groups) ? 16 : 0; i < count; i++) {
            if (may_begin(bytes + at + i, DEPTH))
                return at + i;
        }
    }
    return at;
}
#else
static size_t skip_blocks(const unsigned char *bytes, size_t at, size_t length)
{
    while (at + DEPTH <= length && !(rows[0][bytes[at] & 127] & rows[1][bytes[at + 1] & 127]))
        at++;
    return at;
}
#endif

size_t token_table_search(const char *bytes, size_t at, size_t length)
{
    const unsigned char *text = (const unsigned char *)bytes;
    prepare_rows();
    if (length - at >= BLOCKS_FROM) {
        prepare_blocks();
        at = skip_blocks(text, at, length);
    }
    while (at < length && !may_begin(text + at, length - at))
        at++;
    return at;
}
