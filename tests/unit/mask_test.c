#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "helper/base/utf8.h"
#include "helper/mask/stream.h"
#include "tests/unit/deadline.h"
#include "tests/unit/encoders.h"
#include "tests/unit/property.h"

#define SECRET "Zk8/q@7\"x\\w+ Lm3é"

static struct secrets *secrets;
static struct mask_stream *stream;
static struct buf out;

static void tear_down(void)
{
    mask_stream_free(stream);
    secrets_free(secrets);
    buf_free(&out);
    stream = NULL;
    secrets = NULL;
}

static void restart_stream(void)
{
    mask_stream_free(stream);
    stream = mask_stream_new(secrets);
    buf_resize(&out, 0);
}

static void set_up(void)
{
    tear_down();
    secrets = secrets_new();
    restart_stream();
}

TestSuite(mask, .init = set_up, .fini = tear_down);

static void add(const char *secret)
{
    cr_assert_eq(secrets_add(secrets, secret, strlen(secret), NULL), 0);
}

static const char *say(const char *text)
{
    mask_stream_feed(stream, text, strlen(text), &out);
    return buf_text(&out);
}

static void expect_stream(const char *text, const char *expected)
{
    for (size_t split = 0; split <= strlen(text); split++) {
        restart_stream();
        mask_stream_feed(stream, text, split, &out);
        say(text + split);
        mask_stream_finish(stream, &out);
        cr_assert_str_eq(buf_text(&out), expected, "split at %zu gave %s, not %s", split,
                         buf_text(&out), expected);
    }
}

Test(mask, limits_on_a_secret)
{
    struct error error;
    add("");
    add("\n");
    cr_expect_eq(secrets_add(secrets, BYTES("xyz\n"), &error), -EINVAL);
    cr_expect_null(strstr(error.text, "xyz"));
    AUTO_FREE char *huge = memory_new(SECRET_MAX_BYTES + 1);
    cr_expect_eq(secrets_add(secrets, huge, SECRET_MAX_BYTES + 1, NULL), -EINVAL);
    cr_expect_not(secrets_any(secrets));
    cr_expect_str_eq(say("50%"), "50%");
    add("wxyz\r\n");
    expect_stream("wxyz\n", "[redacted]\n");
}

Test(mask, secrets_that_contain_or_overlap_each_other)
{
    add("abcdef");
    add("abcdefghij");
    add("ijklmn");
    add("cdef");
    expect_stream("abcdef abcdefghij abcdefg!", "[redacted] [redacted] [redacted]g!");
    expect_stream("<abcdefghijklmn> abcdefabcdef", "<[redacted]> [redacted][redacted]");
}

Test(mask, encodings)
{
    add(SECRET);
    expect_stream("?Zk8%2Fq%407%22x%5Cw%2B%20Lm3%C3%A9&", "?[redacted]&");
    expect_stream("?Zk8/q%407%22x%5cw%2b+Lm3%c3%a9&", "?[redacted]&");
    expect_stream("\"Zk8\\/q@7\\\"x\\\\w+ Lm3\\u00e9\"", "\"[redacted]\"");
    expect_stream("\\\"Zk8/q@7\\\\\\\"x\\\\\\\\w+ Lm3é\\\"", "\\\"[redacted]\\\"");
    expect_stream("Wms4L3FANyJ4XHcrIExtM8Op\n", "[redacted]\n");
    add("hunter22");
    expect_stream("aHVudGVyMjI=\naHVudGVyMjI\n", "[redacted]\n[redacted]\n");
    expect_stream("dXNlcjpodW50ZXIyMgo=\n", "dXNlcjp[redacted]go=\n");
    expect_stream("aHVudGVyM\r\njI=\r\n", "[redacted]\r\n");
}

Test(mask, a_secret_that_looks_escaped_itself)
{
    add("a%41\\nb%");
    expect_stream("a%41\\nb%|a%41\\\\nb%|a%2541%5Cnb%25", "[redacted]|[redacted]|[redacted]");
}

Test(mask, a_secret_of_several_lines)
{
    add("{\n  \"key\": \"first-line\",\n  \"id\": \"second-line\"\n}\n");
    expect_stream("{\n  \"key\": \"first-line\",\n  \"id\": \"second-line\"\n}\n{}\n{\n}\n",
                  "{\n[redacted]\n{}\n{\n}\n");
    expect_stream("{\r\n  \"key\": \"first-line\",\r\n  \"id\": \"second-line\"\r\n}\r\n{}",
                  "{\r\n[redacted]\r\n{}");
    expect_stream("log: \"id\": \"second-line\"\n", "log: [redacted]\n");
}

Test(mask, a_secret_that_is_cut_short)
{
    add(SECRET);
    expect_stream("Zk8/q@7", "Zk8/q@7");
    expect_stream("> Zk8/q@7\"", "> [redacted]");
    expect_stream("> Zk8%2Fq%407%22x%5", "> [redacted]%5");
    expect_stream("> Wms4L3FANyJ4\n", "> [redacted]\n");
    expect_stream("Zk8/q@7\"x\\w!\n", "[redacted]!\n");
}

Test(mask, quoting_gives_one_mask)
{
    add("k3'Zq$7!x&Lä9<w");
    static const char *const quoted[] = {
        "k3'\\''Zq$7!x&Lä9<w",         "k3'\"'\"'Zq$7!x&Lä9<w",      "k3'Zq\\$7!x&Lä9<w",
        "k3\\'Zq\\$7\\!x\\&Lä9\\<w",   "k3\\'Zq$7!x&L\\303\\2449<w", "k3\\'Zq$7!x&L\\xc3\\xa49<w",
        "k3'Zq$7!x&L\\xE49<w",         "k3''Zq$7!x&Lä9<w",           "k3'Zq$7!x&amp;L&#228;9&lt;w",
        "k3&#x27;Zq$7!x&amp;Lä9&lt;w",
    };
    for (size_t i = 0; i < COUNT_OF(quoted); i++)
        expect_stream(quoted[i], MASK_TEXT);
    add("5BtDs€P;4KQ");
    expect_stream("5BtDs&#8364;P;4KQ", MASK_TEXT);
}

Test(mask, ordinary_text_in_a_secret_passes_elsewhere)
{
    add("postgres://admin:x7Kq92LmZp04@database.example.com:5432/production?sslmode=require");
    add("{\"type\": \"service_account\", \"key\": \"-----BEGIN PRIVATE KEY-----\\nMIIEvQ9xZ2\", "
        "\"token_uri\": \"https://oauth2.googleapis.com/token\", \"port\": 8080}");
    const char *text = "postgres://admin:x database.example.com:5432/production?sslmode=require "
                       "\"type\": \"service_account\" -----BEGIN PRIVATE KEY----- \"port\": 8080 "
                       "https://oauth2.googleapis.com/token postgres://";
    expect_stream(text, text);
    buf_resize(&out, 0);
    mask_secrets(secrets, BYTES("<x7Kq92LmZp04> <Kq92LmZp> <MIIEvQ9xZ2>"), &out);
    cr_expect_str_eq(out.data, "<[redacted]> <[redacted]> <[redacted]>");
}

Test(mask, a_token_that_shares_its_start_with_a_known_one)
{
    const char *known = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbGljZSJ9.k3Zq7xL9w2Mv8RtY5nB1";
    add(known);
    expect_stream(known, MASK_TEXT);
    expect_stream("eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJib2IifQ.P0o9I8u7Y6t5R4e3W2q1\n", MASK_TEXT "\n");
}

Test(mask, part_of_a_named_passphrase)
{
    add("correct-horse-battery-staple");
    expect_stream("<correct-horse-battery-st> a battery", "<c[redacted]> a battery");
}

Test(mask, a_prompt_that_ends_like_the_inside_of_a_secret_appears)
{
    add("Q7Kq9ameLmZp04Tt");
    cr_expect_str_eq(say("Name"), "Name");
    cr_expect_str_eq(say("LmZp04 "), "Name[redacted] ");
}

Test(mask, only_what_could_begin_a_secret_is_held)
{
    add("hunter22");
    cr_expect_str_eq(say("Name? "), "Name? ");
    cr_expect_str_eq(say("hunt"), "Name? ");
    cr_expect_str_eq(say("s hunter22"), "Name? hunts [redacted]");
}

Test(mask, a_line_end_is_not_held_by_a_short_match)
{
    add("hunter22");
    add("one-two\nthree");
    static const char *const lines[] = {"hunter2\n", "one-two\r\n", "aHVudGV\n",
                                        "50%\n",     "a\\\n",       "\\u00\n"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        restart_stream();
        cr_expect_str_eq(say(lines[i]), lines[i]);
    }
    expect_stream("one-two\nthree", "one-two\n[redacted]");
    expect_stream("aH\nVudGVyMjI=", "aH\n[redacted]");
}

Test(mask, a_secret_learned_in_the_middle_of_a_match)
{
    say("early ");
    add("abcd");
    add("abcdefgh");
    say("abcdef");
    add("efgh-ijkl");
    cr_expect_str_eq(say("gh-ijkl!"), "early [redacted]!");
}

Test(mask, whole_text_is_masked_from_its_first_line)
{
    add("ab\ncd");
    mask_secrets(secrets, BYTES("<ab\r\ncd>\0"), &out);
    mask_secrets(NULL, BYTES("token=1"), &out);
    cr_expect_arr_eq(out.data, "<[redacted]>\0token=1", out.length + 1);
}

Test(mask, a_thousand_secrets)
{
    AUTO_BUF text = {0};
    AUTO_BUF expected = {0};
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *secret = text_format("key-%d-%x.", i, i * 2654435761u);
        add(secret);
        buf_format(&text, "%s key-?\n", secret);
        buf_format(&expected, "[redacted] key-?\n");
    }
    say(text.data);
    cr_expect(same_bytes(&out, &expected));
}

/* Quadratic time would take many minutes on each. */
Test(mask, near_misses_take_linear_time, .timeout = DEADLINE_SECONDS)
{
    for (const char *filler = "a%\\"; *filler; filler++) {
        set_up();
        AUTO_BUF secret = {0};
        random_text(&secret, (char[]){*filler, 0}, SECRET_MAX_BYTES - 1);
        buf_add_byte(&secret, '!');
        add(secret.data);
        size_t total = 8 * SECRET_MAX_BYTES;
        for (size_t i = 0; i < total; i++)
            mask_stream_feed(stream, filler, 1, &out);
        say(". ");
        cr_expect_eq(out.length, total + 2);
    }
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

Test(mask, endless_matches_take_no_memory)
{
    add("aaaa");
    add("hunter22");
    AUTO_BUF letters = {0};
    AUTO_BUF blanks = {0};
    random_text(&letters, "a", 4096);
    random_text(&blanks, "\n", 4096);
    long before = peak_kib();
    for (int i = 0; i < 2048; i++)
        say(letters.data);
    /* Criterion hangs if a failure's message has megabytes. */
    cr_assert_eq(out.length, strlen("[redacted]"));
    cr_expect_lt(peak_kib() - before, 4096);
    say(" aHVudGVy");
    say(blanks.data);
    cr_expect_eq(out.length, strlen("[redacted] aHVudGVy") + blanks.length);
}

static void restart_holding_pieces(void)
{
    restart_stream();
    mask_stream_hold_pieces(stream);
}

static void feed(void *context, const char *bytes, size_t length)
{
    mask_stream_feed(stream, bytes, length, context);
}

/* Few letters, so that matches, near misses and escapes keep running into each other. */
static void split_changes_nothing(void)
{
    static const char *const alphabets[] = {"ab", "ab\n\r", "an\\\"", "a%25 ", "Y%5Cu0\\\n"};
    const char *alphabet = alphabets[random_below(COUNT_OF(alphabets))];
    AUTO_BUF text = {0};
    set_up();
    restart_holding_pieces();
    for (size_t left = 1 + random_below(4); left > 0; left--) {
        AUTO_BUF secret = {0};
        random_text(&secret, alphabet, 4 + random_below(16));
        secrets_add(secrets, secret.data, secret.length, NULL);
        encode_somehow(&secret);
        buf_add(&text, secret.data, random_below(secret.length));
        random_text(&text, random_below(2) ? alphabet : "xyz \n", random_below(30));
        buf_add(&text, secret.data, secret.length - random_below(2));
    }
    AUTO_BUF expected = {0};
    feed(&expected, text.data, text.length);
    mask_stream_finish(stream, &expected);
    restart_holding_pieces();
    random_split(&text, feed, &out);
    mask_stream_finish(stream, &out);
    property_assert(same_bytes(&out, &expected));
}

Test(mask, any_split_gives_the_same_output)
{
    property_check(5000, split_changes_nothing);
}

/* Long feeds go through the block filter, and single bytes never do. */
static void block_filter_changes_nothing(void)
{
    static const char *const alphabets[] = {"ab",       "ab\n\r",     "an\\\"",           "a%25 ",
                                            "abcdef/+", "Y%5Cu0\\\n", "abcdefghijklmnopé"};
    static const char *const fillers[] = {"xyz \n", "xyz\r\n\n", "xyz 20 41 7a\"%",
                                          "xyztn\"      \\"};
    const char *alphabet = alphabets[random_below(COUNT_OF(alphabets))];
    struct buf known[4] = {0};
    size_t shortest = 4 + random_below(20);
    AUTO_BUF text = {0};
    set_up();
    restart_holding_pieces();
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        random_text(&known[i], alphabet, shortest + random_below(12));
        secrets_add(secrets, known[i].data, known[i].length, NULL);
    }
    for (size_t left = random_below(16); left > 0; left--) {
        const struct buf *secret = &known[random_below(COUNT_OF(known))];
        AUTO_BUF spelled = {0};
        buf_add(&spelled, secret->data, secret->length);
        if (random_below(3))
            encode_somehow(&spelled);
        random_text(&text, fillers[random_below(2)], random_below(500));
        random_text(&text, fillers[random_below(COUNT_OF(fillers))], random_below(30));
        buf_add(&text, spelled.data, random_below(2) * random_below(spelled.length));
        buf_add(&text, spelled.data, spelled.length - (random_below(4) == 0));
    }
    AUTO_BUF expected = {0};
    for (size_t i = 0; i < text.length; i++)
        feed(&expected, text.data + i, 1);
    mask_stream_finish(stream, &expected);
    restart_holding_pieces();
    size_t split = random_below(text.length + 1);
    feed(&out, buf_text(&text), split);
    feed(&out, buf_text(&text) + split, text.length - split);
    mask_stream_finish(stream, &out);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        buf_free(&known[i]);
    property_assert(same_bytes(&out, &expected));
}

Test(mask, leaping_over_cleared_text_misses_nothing)
{
    property_check(3000, block_filter_changes_nothing);
}

static void no_window_gets_through(void)
{
    static const char *const alphabets[] = {ASCII_ALPHANUMERIC, ASCII_ALPHANUMERIC "+/",
                                            "0123456789abcdef", ASCII_ALPHANUMERIC "'$!&<-_"};
    AUTO_BUF secret = {0};
    AUTO_BUF text = {0};
    set_up();
    random_text(&secret, alphabets[random_below(COUNT_OF(alphabets))], 20 + random_below(40));
    /* A first or last field can look like a word by chance, and is then taken for one. */
    memcpy(secret.data, "7a3", 3);
    buf_add_text(&secret, "4e1b");
    secrets_add_guess(secrets, secret.data, secret.length);
    size_t start = random_below(secret.length - 8);
    random_text(&text, ". \n", random_below(2000));
    buf_add(&text, secret.data + start, 8 + random_below(secret.length - start - 7));
    random_text(&text, ". \n", random_below(2000));
    if (random_below(2))
        mask_secrets(secrets, text.data, text.length, &out);
    else
        random_split(&text, feed, &out);
    mask_stream_finish(stream, &out);
    for (size_t at = 0; at + 8 <= secret.length; at++)
        property_assert(!memmem(buf_text(&out), out.length, secret.data + at, 8));
}

Test(mask, any_piece_of_a_random_secret_is_masked)
{
    property_check(5000, no_window_gets_through);
}

static void encoded_secret_is_masked(void)
{
    static const char *const specials[] = {"/", "@", "\"", "\\", "+", " ", "%", "é", "😀", "\nx"};
    AUTO_BUF secret = {0};
    AUTO_BUF text = {0};
    set_up();
    while (secret.length < 40) {
        random_text(&secret, ASCII_ALPHANUMERIC, random_below(8) + 1);
        buf_add_text(&secret, specials[random_below(COUNT_OF(specials))]);
    }
    add(secret.data);
    encode_somehow(&secret);
    buf_format(&text, "<< %s >>", secret.data);
    mask_secrets(secrets, text.data, text.length, &out);

    /* Base64 leaves the digits that also hold bits of the neighbours. */
    const char *mask = strstr(out.data, MASK_TEXT);
    property_assert(mask && !strstr(mask + 1, MASK_TEXT));
    property_assert(out.length - strlen("<< " MASK_TEXT " >>") < secret.length * 2 / 3);
}

Test(mask, any_encoding_is_masked)
{
    property_check(5000, encoded_secret_is_masked);
}

static void innocent_text_passes(void)
{
    AUTO_BUF text = {0};
    set_up();
    add(SECRET);
    random_text(&text, "Zk8/Wms4%25\\\\nu0\r\n\xff", random_below(400));
    random_split(&text, feed, &out);
    mask_stream_finish(stream, &out);
    property_assert(same_bytes(&out, &text));
}

Test(mask, text_without_a_secret_passes_byte_for_byte)
{
    property_check(2000, innocent_text_passes);
}
