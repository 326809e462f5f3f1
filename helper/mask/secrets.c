#include "helper/mask/secrets.h"

#include <errno.h>
#include <string.h>

#include "helper/mask/scanner.h"
#include "helper/mask/shapes.h"

_Static_assert(SECRET_MIN_BYTES >= GRAM_BYTES, "the prefilter needs a gram of every secret");

/* More than the bytes that encoders spend on one byte of a secret, even when they are nested. */
#define WIDEST_SPELLING 64

struct secrets {
    struct buf *items;
    size_t count;
    struct patterns *patterns;
    bool compiled;
};

struct secrets *secrets_new(void)
{
    return memory_new(sizeof(struct secrets));
}

void secrets_free(struct secrets *secrets)
{
    if (!secrets)
        return;
    for (size_t i = 0; i < secrets->count; i++)
        buf_free(&secrets->items[i]);
    free(secrets->items);
    patterns_free(secrets->patterns);
    free(secrets);
}

static void keep(struct secrets *secrets, const char *bytes, size_t length)
{
    secrets->items = memory_grow(secrets->items, secrets->count, sizeof *secrets->items);
    struct buf *item = &secrets->items[secrets->count++];
    *item = (struct buf){0};
    buf_add(item, bytes, length);
    if (!secrets->patterns)
        secrets->patterns = patterns_new();
    patterns_add_secret(secrets->patterns, bytes, length);
    secrets->compiled = false;
}

int secrets_add(struct secrets *secrets, const char *bytes, size_t length, struct error *error)
{
    for (; length > 0 && is_line_end(*bytes); length--)
        bytes++;
    while (length > 0 && is_line_end(bytes[length - 1]))
        length--;
    if (length == 0)
        return 0;
    if (length > SECRET_MAX_BYTES)
        return error_set(error, EINVAL, "a secret of over %d bytes is too long to mask",
                         SECRET_MAX_BYTES);
    size_t counted = 0;
    for (size_t i = 0; i < length; i++)
        counted += !is_line_end(bytes[i]);
    if (counted < SECRET_MIN_BYTES)
        return error_set(error, EINVAL,
                         "a secret of under %d bytes is too short to tell from ordinary output",
                         SECRET_MIN_BYTES);
    keep(secrets, bytes, length);
    return 0;
}

void secrets_add_variable(struct secrets *secrets, const char *name)
{
    const char *value = getenv(name);
    if (value)
        secrets_add(secrets, value, strlen(value), NULL);
}

void secrets_add_guess(struct secrets *secrets, const char *value, size_t length)
{
    if (length >= PIECE_BYTES)
        (void)secrets_add(secrets, value, length, NULL);
}

bool secrets_any(const struct secrets *secrets)
{
    return secrets_count(secrets) > 0;
}

size_t secrets_count(const struct secrets *secrets)
{
    return secrets ? secrets->count : 0;
}

const struct patterns *secrets_patterns(struct secrets *secrets)
{
    if (!secrets->compiled)
        patterns_compile(secrets->patterns);
    secrets->compiled = true;
    return secrets->patterns;
}

bool secret_key_name(const char *key)
{
    return shapes_is_secret_key(key, strlen(key));
}

/* Where the text may have lost the end of a secret. */
enum cut {
    CUT_NOWHERE,
    CUT_AT_END,
    CUT_ANYWHERE,
};

static struct spans scan(const struct patterns *patterns, const char *bytes, size_t length,
                         enum cut cut)
{
    struct spans found = {0};
    struct search search = {patterns, &found, .pieces = cut == CUT_ANYWHERE};
    struct scanner *scanner = scanner_new(search, 0);
    scanner_feed(scanner, bytes, length);
    scanner_finish(scanner, cut != CUT_NOWHERE);
    scanner_free(scanner);
    return found;
}

static struct spans find_secrets(struct secrets *secrets, const char *bytes, size_t length,
                                 enum cut cut)
{
    if (!secrets_any(secrets))
        return (struct spans){0};
    return scan(secrets_patterns(secrets), bytes, length, cut);
}

/* Where a piece of `secret` that opens the text ends, or 0. The piece may begin a little way in,
 * after the remains of an escape. */
static uint64_t leading_piece(const struct buf *secret, const char *bytes, size_t length)
{
    struct patterns *grams = patterns_new();
    patterns_add_grams(grams, secret->data, secret->length);
    patterns_compile(grams);
    size_t reach = (secret->length + 1) * WIDEST_SPELLING;
    AUTO_SPANS pieces = scan(grams, bytes, length < reach ? length : reach, CUT_NOWHERE);
    patterns_free(grams);
    uint64_t end = 0;
    for (size_t i = 0; i < pieces.count && pieces.items[i].start < WIDEST_SPELLING / 2; i++) {
        if (pieces.items[i].end - pieces.items[i].start >= PIECE_BYTES)
            end = pieces.items[i].end;
    }
    return end;
}

static void add_masked(const struct spans *spans, const char *bytes, size_t length, struct buf *out)
{
    size_t at = 0;
    for (size_t i = 0; i < spans->count; i++) {
        buf_add(out, bytes + at, (size_t)spans->items[i].start - at);
        buf_add_text(out, MASK_TEXT);
        at = (size_t)spans->items[i].end;
    }
    if (at < length)
        buf_add(out, bytes + at, length - at);
}

void mask_secrets(struct secrets *secrets, const char *bytes, size_t length, struct buf *out)
{
    AUTO_SPANS found = find_secrets(secrets, bytes, length, CUT_NOWHERE);
    add_masked(&found, bytes, length, out);
}

/* Both searches see the text as it was, since masking a key would hide the shape of its value. */
static struct spans find_in_message(struct secrets *secrets, const char *bytes, size_t length,
                                    enum cut cut)
{
    struct spans found = find_secrets(secrets, bytes, length, cut);
    AUTO_SPANS shapes = {0};
    shapes_find(bytes, length, &shapes);
    spans_merge(&found, &shapes);
    return found;
}

void mask_message(struct secrets *secrets, const char *bytes, size_t length, struct buf *out)
{
    AUTO_SPANS found = find_in_message(secrets, bytes, length, CUT_AT_END);
    add_masked(&found, bytes, length, out);
}

void mask_tail(struct secrets *secrets, const char *bytes, size_t length, bool lost_start,
               struct buf *out)
{
    AUTO_SPANS found = find_in_message(secrets, bytes, length, CUT_ANYWHERE);
    for (size_t i = 0; lost_start && i < secrets_count(secrets); i++)
        spans_add(&found, 0, leading_piece(&secrets->items[i], bytes, length));
    add_masked(&found, bytes, length, out);
}
