#include "helper/mask/tail.h"

#include <string.h>

#include "helper/base/utf8.h"
#include "tests/unit/encoders.h"
#include "tests/unit/property.h"

#define SECRET "Zk8/q@7\"xw+Lm3-Tr0ub4dor-9fQ2"

/* The secret is learned only now, after everything was fed. Frees the tail. */
static bool render(struct tail *tail, const char *secret, struct buf *out)
{
    struct secrets *secrets = secrets_new();
    secrets_add(secrets, secret, strlen(secret), NULL);
    bool truncated = tail_render(tail, secrets, out);
    secrets_free(secrets);
    tail_free(tail);
    return truncated;
}

static void expect_tail(size_t limit, const char *text, const char *expected, bool truncated)
{
    AUTO_BUF out = {0};
    struct tail *tail = tail_new(limit);
    tail_feed(tail, text, strlen(text));
    cr_expect_eq(render(tail, SECRET, &out), truncated);
    cr_expect_str_eq(buf_text(&out), expected);
}

Test(tail, keeps_the_end_in_whole_characters)
{
    expect_tail(4, "", "", false);
    expect_tail(4, "abcd", "abcd", false);
    expect_tail(4, "abcde", "bcde", true);
    expect_tail(4, "€€", "€", true);
    expect_tail(0, "a", "", true);
}

Test(tail, is_inert_and_valid)
{
    expect_tail(64, "\x1b[2J\xff\n", "\\x1b[2J\uFFFD\n", false);
}

Test(tail, masks_before_it_cuts)
{
    expect_tail(12, "<" SECRET ">", "<[redacted]>", false);
    expect_tail(8, "<" SECRET ">", "dacted]>", true);
    expect_tail(12, "password=0123456789abcdef\n", "=[redacted]\n", true);
    expect_tail(64, "died at Zk8/q@7\"xw", "died at [redacted]", false);
}

static void feed(void *tail, const char *bytes, size_t length)
{
    tail_feed(tail, bytes, length);
}

static void ring_keeps_the_end(void)
{
    AUTO_BUF text = {0};
    AUTO_BUF out = {0};
    size_t limit = random_below(3000);
    struct tail *tail = tail_new(limit);
    random_text(&text, "abcdef \n", random_below(40000));
    if (random_below(2))
        random_split(&text, feed, tail);
    else
        tail_feed(tail, text.data, text.length);
    property_assert(tail_total(tail) == text.length);
    property_assert(render(tail, "", &out) == (text.length > limit));
    buf_consume(&text, text.length > limit ? text.length - limit : 0);
    property_assert(same_bytes(&out, &text));
}

Test(tail, any_split_keeps_the_same_end)
{
    property_check(100, ring_keeps_the_end);
}

static bool shares_a_piece(const struct buf *out, const struct buf *secret)
{
    for (size_t at = 0; at + 8 <= secret->length; at++) {
        if (memmem(buf_text(out), out->length, secret->data + at, 8))
            return true;
    }
    return false;
}

Test(tail, a_skip_may_end_anywhere_in_a_secret)
{
    for (size_t lost = 1; lost + 8 <= strlen(SECRET); lost++) {
        AUTO_BUF out = {0};
        struct tail *tail = tail_new(100);
        tail_feed(tail, SECRET, lost - 1);
        tail_skip(tail, 1);
        tail_feed(tail, &SECRET[lost], strlen(SECRET) - lost);
        tail_feed(tail, BYTES(" then"));
        cr_expect_eq(tail_total(tail), strlen(SECRET " then"));
        cr_expect(render(tail, SECRET, &out));
        cr_expect_str_eq(buf_text(&out), "[redacted] then");
    }
}

/* Masking shrinks this text so much that the oldest bytes that were kept come into view. */
static void edges_leave_no_piece(void)
{
    AUTO_BUF secret = {0};
    AUTO_BUF encoded = {0};
    AUTO_BUF out = {0};
    random_text(&secret, ASCII_ALPHANUMERIC "/+\" ", 300 + random_below(12000));
    buf_add_text(&encoded, secret.data);
    size_t encoding = random_below(4);
    if (encoding > 0)
        (encoding == 1 ? encode_base64 : encoding == 2 ? encode_json : encode_percent)(&encoded);
    struct tail *tail = tail_new(2000);
    while (tail_total(tail) < 30000) {
        tail_feed(tail, encoded.data, encoded.length);
        tail_feed(tail, BYTES(" | "));
    }
    tail_feed(tail, encoded.data, 40 + random_below(encoded.length - 40));
    property_assert(render(tail, secret.data, &out));
    property_assert(strstr(out.data, MASK_TEXT) && !shares_a_piece(&out, &secret));
    /* The few digits that base64 leaves beside a whole secret are far shorter than this. */
    for (const char *at = out.data; *at; at++)
        property_assert(strcspn(at, "[]|") < 32);
}

Test(tail, no_piece_survives_at_either_edge)
{
    property_check(60, edges_leave_no_piece);
}
