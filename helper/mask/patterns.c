#include "helper/mask/patterns.h"

#include <string.h>

#include "helper/base/buf.h"
#include "helper/base/utf8.h"

typedef void adder(struct patterns *patterns, enum form form, const char *bytes, size_t length);

struct patterns *patterns_new(void)
{
    struct patterns *patterns = memory_new(sizeof *patterns);
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_init(&patterns->matchers[form]);
    patterns->sieve = memory_new(sizeof *patterns->sieve);
    return patterns;
}

void patterns_free(struct patterns *patterns)
{
    if (!patterns)
        return;
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_free(&patterns->matchers[form]);
    prefilter_free(&patterns->prefilter);
    sieve_free(patterns->sieve);
    free(patterns->sieve);
    free(patterns);
}

void patterns_compile(struct patterns *patterns)
{
    for (int form = 0; form < FORM_COUNT; form++)
        matcher_link(&patterns->matchers[form]);
    prefilter_build(&patterns->prefilter);
}

static void add_whole(struct patterns *patterns, enum form form, const char *bytes, size_t length)
{
    bool is_new = matcher_add(&patterns->matchers[form], bytes, length);
    sieve_add(patterns->sieve, bytes, length, is_new);
    prefilter_add(&patterns->prefilter, bytes);
}

static void add_grams(struct patterns *patterns, enum form form, const char *bytes, size_t length)
{
    for (size_t start = 0; start < length; start++) {
        size_t end = start;
        int taken = 0;
        while (end < length && taken < GRAM_BYTES)
            taken += !is_line_end(bytes[end++]);
        if (taken == GRAM_BYTES && !is_line_end(bytes[start]))
            add_whole(patterns, form, bytes + start, end - start);
    }
}

static void spell_plain(struct patterns *patterns, adder *add, const char *bytes, size_t length,
                        char space)
{
    AUTO_BUF text = {0};
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == ' ')
            buf_add_byte(&text, space);
        else if (!is_line_end(bytes[i]))
            buf_add_byte(&text, bytes[i]);
        else if (!is_line_end(bytes[i - 1]))
            buf_add_byte(&text, '\n');
    }
    add(patterns, FORM_PLAIN, text.data, text.length);
}

/* The six bits from bit number `bit` on, with zeros past the end. */
static unsigned sextet(const char *bytes, size_t length, size_t bit)
{
    size_t at = bit / 8;
    unsigned pair = (uint8_t)bytes[at] << 8 | (at + 1 < length ? (uint8_t)bytes[at + 1] : 0);
    return pair >> (10 - bit % 8) & 63;
}

/* Inside a longer text a secret begins 0, 2 or 4 bits before a digit does. The digits at its edges
 * depend on its neighbours, so the pattern is those in between. */
static void spell_base64(struct patterns *patterns, adder *add, const char *bytes, size_t length,
                         const char *digits)
{
    for (size_t shift = 0; shift <= 4; shift += 2) {
        AUTO_BUF text = {0};
        size_t bit = shift;
        for (; bit + 6 <= length * 8; bit += 6)
            buf_add_byte(&text, digits[sextet(bytes, length, bit)]);
        add(patterns, FORM_BASE64, text.data, text.length);
        if (shift > 0 || bit == length * 8)
            continue;
        /* Encoded by itself, its last digit and the padding are known too. */
        buf_add_byte(&text, digits[sextet(bytes, length, bit)]);
        add(patterns, FORM_BASE64, text.data, text.length);
        buf_add_text(&text, length % 3 == 1 ? "==" : "=");
        add(patterns, FORM_BASE64, text.data, text.length);
    }
}

static void spell(struct patterns *patterns, adder *add, const char *bytes, size_t length)
{
    spell_plain(patterns, add, bytes, length, ' ');
    if (memchr(bytes, ' ', length))
        spell_plain(patterns, add, bytes, length, '+');
    spell_base64(patterns, add, bytes, length, ASCII_ALPHANUMERIC "+/");
    spell_base64(patterns, add, bytes, length, ASCII_ALPHANUMERIC "-_");
}

static void add_line(struct patterns *patterns, const char *start, const char *end)
{
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if (end - start >= PIECE_BYTES)
        spell(patterns, add_whole, start, (size_t)(end - start));
}

void patterns_add_secret(struct patterns *patterns, const char *bytes, size_t length)
{
    spell(patterns, add_whole, bytes, length);
    for (size_t start = 0, end = 0; end <= length; end++) {
        if (end < length && !is_line_end(bytes[end]))
            continue;
        add_line(patterns, bytes + start, bytes + end);
        start = end + 1;
    }
}

void patterns_add_grams(struct patterns *patterns, const char *bytes, size_t length)
{
    spell(patterns, add_grams, bytes, length);
}
