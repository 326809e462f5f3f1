#include "helper/mask/token_table.h"

#include <stdbool.h>
#include <string.h>

#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#include <immintrin.h>
#include <sys/platform/x86.h>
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

/* The formats fall into eight groups, a bit each. For each of a prefix's first bytes, these say
 * which groups allow its low half, its high half, and both. */
static unsigned char low[DEPTH][16], high[DEPTH][16], whole[DEPTH][256];

static void allow(size_t depth, unsigned char byte, unsigned char group)
{
    low[depth][byte & 15] |= group;
    high[depth][byte >> 4] |= group;
    whole[depth][byte] |= group;
}

/* Prefixes of three bytes allow any fourth, so they have a group to themselves. */
static void prepare(void)
{
    static bool prepared;
    if (prepared)
        return;
    prepared = true;
    memset(low[DEPTH - 1], 0x80, sizeof low[0]);
    memset(high[DEPTH - 1], 0x80, sizeof high[0]);
    memset(whole[DEPTH - 1], 0x80, sizeof whole[0]);
    for (const struct token_format *format = token_formats; *format->prefix; format++) {
        const unsigned char *prefix = (const unsigned char *)format->prefix;
        unsigned char group = (unsigned char)(prefix[DEPTH - 1] ? 1U << (*prefix % 7U) : 0x80U);
        for (size_t depth = 0; depth < DEPTH && prefix[depth]; depth++)
            allow(depth, prefix[depth], group);
    }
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
        if (hits)
            return at + (size_t)__builtin_ctz(hits);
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
        if (vmaxvq_u8(groups))
            break;
    }
    return at;
}
#else
static size_t skip_blocks(const unsigned char *bytes, size_t at, size_t length)
{
    while (at + DEPTH <= length && !(whole[0][bytes[at]] & whole[1][bytes[at + 1]]))
        at++;
    return at;
}
#endif

size_t token_table_search(const char *bytes, size_t at, size_t length)
{
    const unsigned char *text = (const unsigned char *)bytes;
    prepare();
    for (; (at = skip_blocks(text, at, length)) < length; at++) {
        unsigned groups = 0xFF;
        for (size_t depth = 0; groups && depth < DEPTH && at + depth < length; depth++)
            groups &= whole[depth][text[at + depth]];
        if (groups)
            break;
    }
    return at;
}
