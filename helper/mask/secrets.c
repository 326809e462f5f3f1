#include "helper/mask/secrets.h"

#include <errno.h>
#include <string.h>

#include "helper/mask/formats.h"
#include "helper/mask/heuristics.h"
#include "helper/mask/scanner.h"
#include "helper/mask/sketch.h"

_Static_assert(SECRET_MIN_BYTES >= GRAM_BYTES, "the prefilter needs a gram of every secret");

/* Guesses come from an environment of any size. */
#define MAX_GUESSED_BYTES ((size_t)1 << 20)

struct secret {
    struct buf text;
    bool is_guess;
};

/* Most runs never meet their secrets, so the sketch and the patterns catch up only when needed. */
struct secrets {
    struct secret *items;
    size_t count;
    size_t guessed_bytes;
    struct sketch *sketch;
    size_t sketched;
    struct patterns *patterns;
    size_t compiled;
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
        buf_free(&secrets->items[i].text);
    free(secrets->sketch);
    free(secrets->items);
    patterns_free(secrets->patterns);
    free(secrets);
}

static void keep(struct secrets *secrets, const char *bytes, size_t length, bool is_guess)
{
    secrets->items = memory_grow(secrets->items, secrets->count, sizeof *secrets->items);
    struct secret *item = &secrets->items[secrets->count++];
    *item = (struct secret){.is_guess = is_guess};
    buf_add(&item->text, bytes, length);
    secrets->guessed_bytes += is_guess ? length : 0;
}

static int add(struct secrets *secrets, const char *bytes, size_t length, bool is_guess,
               struct error *error)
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
    keep(secrets, bytes, length, is_guess);
    return 0;
}

int secrets_add(struct secrets *secrets, const char *bytes, size_t length, struct error *error)
{
    return add(secrets, bytes, length, false, error);
}

void secrets_add_variable(struct secrets *secrets, const char *name)
{
    const char *value = getenv(name);
    if (value)
        secrets_add(secrets, value, strlen(value), NULL);
}

static bool is_known(const struct secrets *secrets, const char *bytes, size_t length)
{
    for (size_t i = 0; i < secrets->count; i++) {
        const struct buf *text = &secrets->items[i].text;
        if (text->length == length && memcmp(text->data, bytes, length) == 0)
            return true;
    }
    return false;
}

/* Everyone knows these, and they are words of ordinary output. */
static bool is_stock_password(const char *bytes, size_t length)
{
    static const char *const words[] = {"password", "postgres", "postgresql", "rabbitmq",
                                        "changeme", "database", "localhost",  "minioadmin"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && memcmp(words[i], bytes, length) == 0)
            return true;
    return false;
}

void secrets_add_guess(struct secrets *secrets, const char *value, size_t length)
{
    if (length >= WINDOW_BYTES && secrets->guessed_bytes + length <= MAX_GUESSED_BYTES &&
        !is_stock_password(value, length) && !is_known(secrets, value, length))
        (void)add(secrets, value, length, true, NULL);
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
    if (secrets->compiled == secrets->count)
        return secrets->patterns;
    if (!secrets->patterns)
        secrets->patterns = patterns_new();
    while (secrets->compiled < secrets->count) {
        const struct secret *item = &secrets->items[secrets->compiled++];
        patterns_add_secret(secrets->patterns, item->text.data, item->text.length, item->is_guess);
    }
    patterns_compile(secrets->patterns);
    return secrets->patterns;
}

bool secret_key_name(const char *key)
{
    return heuristics_is_secret_key(key, strlen(key));
}

static bool may_match(struct secrets *secrets, const char *bytes, size_t length)
{
    if (!secrets_any(secrets) || length < SECRET_MIN_BYTES)
        return false;
    if (secrets->compiled == secrets->count)
        return true;
    if (!secrets->sketch)
        secrets->sketch = memory_new(sizeof *secrets->sketch);
    while (secrets->sketched < secrets->count) {
        const struct buf *text = &secrets->items[secrets->sketched++].text;
        sketch_add(secrets->sketch, text->data, text->length);
    }
    return sketch_may_match(secrets->sketch, bytes, length);
}

static struct spans find_secrets(struct secrets *secrets, const char *bytes, size_t length)
{
    struct spans found = {0};
    if (!may_match(secrets, bytes, length))
        return found;
    struct search search = {.patterns = secrets_patterns(secrets), .found = &found};
    struct scanner *scanner = scanner_new(search, 0);
    scanner_feed(scanner, bytes, length);
    scanner_finish(scanner);
    scanner_free(scanner);
    return found;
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
    AUTO_SPANS found = find_secrets(secrets, bytes, length);
    add_masked(&found, bytes, length, out);
}

/* Both searches see the text as it was, since masking a key would hide from the heuristics that its
 * value is a secret. */
static void mask_also(void (*find)(const char *, size_t, struct spans *), struct secrets *secrets,
                      const char *bytes, size_t length, struct buf *out)
{
    AUTO_SPANS found = find_secrets(secrets, bytes, length);
    AUTO_SPANS others = {0};
    find(bytes, length, &others);
    spans_merge(&found, &others);
    add_masked(&found, bytes, length, out);
}

void mask_name(struct secrets *secrets, const char *bytes, size_t length, struct buf *out)
{
    mask_also(formats_find, secrets, bytes, length, out);
}

void mask_message(struct secrets *secrets, const char *bytes, size_t length, struct buf *out)
{
    mask_also(heuristics_find, secrets, bytes, length, out);
}
