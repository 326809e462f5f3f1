/* Tokens are put together at run time, so that no scanner finds one in this file. */
#include "helper/mask/formats.h"

#include <string.h>

#include "helper/mask/secrets.h"
#include "helper/mask/token_table.h"
#include "tests/unit/property.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
#define MIXED UPPER "abcdefghijklmnopqrstuvwxyz"
#define DASHES "-----"

struct filtered {
    struct format_filter *filter;
    struct buf out;
};

static void feed(void *context, const char *bytes, size_t length)
{
    struct filtered *filtered = context;
    format_filter_feed(filtered->filter, bytes, length, &filtered->out);
}

/* Drops what a stream may show of a prefix before a mask. */
static bool same_but_for_prefixes(const char *got, const char *expected, const char *prefix)
{
    for (; *expected; got++, expected++) {
        bool at_mask = strncmp(expected, MASK_TEXT, strlen(MASK_TEXT)) == 0;
        for (size_t i = 0; at_mask && i < 3 && prefix[i] && *got == prefix[i]; i++)
            got++;
        if (*got != *expected)
            return false;
    }
    return !*got;
}

static void expect_masked(const struct buf *text, const char *expected, const char *prefix)
{
    AUTO_BUF whole = {0};
    mask_message(NULL, text->data, text->length, &whole);
    cr_assert_str_eq(buf_text(&whole), expected, "%s, not %s", buf_text(&whole), expected);
    for (int way = 0; way < 3; way++) {
        struct filtered filtered = {format_filter_new(), {0}};
        if (way == 0)
            feed(&filtered, text->data, text->length);
        if (way == 1)
            random_split(text, feed, &filtered);
        for (size_t i = 0; way == 2 && i < text->length; i++)
            feed(&filtered, text->data + i, 1);
        format_filter_finish(filtered.filter, &filtered.out);
        cr_assert(same_but_for_prefixes(buf_text(&filtered.out), expected, way ? prefix : ""),
                  "seed %llu, way %d: %s became %s", property_seed(), way, text->data,
                  buf_text(&filtered.out));
        format_filter_free(filtered.filter);
        buf_free(&filtered.out);
    }
}

static void add_to_both(struct buf *text, struct buf *expected, const char *plain)
{
    buf_add_text(text, plain);
    buf_add_text(expected, plain);
}

static void every_format(void)
{
    static const char *const leads[] = {" ", "=", "\"", "\\n", "%3D", "\033[1;31m", "\n-"};
    static const char *const ends[] = {"", "\n", ". Next", ".", "\" x"};
    for (const struct token_format *format = token_formats; *format->prefix; format++) {
        if (format->body == BODY_PEM)
            continue;
        AUTO_BUF text = {0};
        AUTO_BUF expected = {0};
        random_text(&text, "gs \n", random_below(1200));
        buf_add_text(&expected, buf_text(&text));
        add_to_both(&text, &expected, leads[random_below(COUNT_OF(leads))]);
        buf_add_text(&text, format->prefix);
        random_text(&text, format->body == BODY_UPPER ? UPPER : MIXED,
                    format->least + random_below(2) * random_below(400));
        for (int part = 0; format->body == BODY_JWT && part < 2; part++) {
            buf_add_byte(&text, '.');
            random_text(&text, MIXED "-_", 1 + random_below(900));
        }
        buf_add_text(&expected, MASK_TEXT);
        add_to_both(&text, &expected, ends[random_below(COUNT_OF(ends))]);
        expect_masked(&text, expected.data, format->prefix);
    }
}

Test(formats, every_format_is_masked_however_it_is_split)
{
    property_check(40, every_format);
}

static void private_key(void)
{
    static const char *const breaks[] = {"\n", "\r\n", "\\n", "\n    ", "\nweb | "};
    size_t kind = random_below(COUNT_OF(breaks));
    AUTO_BUF text = {0};
    AUTO_BUF expected = {0};
    add_to_both(&text, &expected, DASHES "BEGIN RSA PRIVATE KEY" DASHES);
    for (size_t left = 2 + random_below(30); left > 0; left--) {
        add_to_both(&text, &expected, breaks[kind]);
        buf_add_byte(&text, 'M');
        random_text(&text, MIXED "+/", left > 1 ? 63 : (kind == 4 ? 7 : 3) + random_below(56));
        buf_add_text(&expected, MASK_TEXT);
    }
    add_to_both(&text, &expected, breaks[kind]);
    add_to_both(&text, &expected,
                DASHES "END RSA PRIVATE KEY" DASHES "\nSomethingElseThatIsLong\n");
    expect_masked(&text, expected.data, "");
}

Test(formats, the_lines_of_a_private_key_are_masked)
{
    property_check(200, private_key);
}

Test(formats, a_tail_may_begin_inside_a_key)
{
    AUTO_BUF out = {0};
    mask_message(NULL, BYTES("c2Rm\nYWJjZA==\n" DASHES "END PRIVATE KEY" DASHES), &out);
    cr_expect_str_eq(buf_text(&out), MASK_TEXT "\n" DASHES "END PRIVATE KEY" DASHES);
}

static void look_alikes(void)
{
    AUTO_BUF text = {0};
    buf_add_text(&text, "task-0123456789abcdef0123456789 sk-ecdsa-sha2-nistp256-cert-v01@openssh\n"
                        "npm_config_registry hf_hub_download ASIA ghp_short\n"
                        "eyJuYW1lIjoianVzdCBzb21lIEpTT04ifQ==\n" DASHES "BEGIN CERTIFICATE" DASHES
                        "\nMIIBszCCAVmgAwIBAgIUabcdefgh\n"
                        "no " DASHES "BEGIN PRIVATE KEY" DASHES " line in the file\ngithub_p");
    expect_masked(&text, text.data, "");
}

Test(formats, look_alikes_pass)
{
    property_check(20, look_alikes);
}

Test(formats, prompts_typing_and_lines_are_not_held)
{
    static const char *const writes[] = {
        "Password: ", "$ ",     "g",
        "i",          "t",      " s",
        " ghp_abc\n", "BEGIN ", "{\"a\":\"" DASHES "BEGIN PRIVATE KEY" DASHES "\"}\n"};
    struct filtered filtered = {format_filter_new(), {0}};
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        buf_consume(&filtered.out, filtered.out.length);
        feed(&filtered, writes[i], strlen(writes[i]));
        cr_expect_str_eq(buf_text(&filtered.out), writes[i]);
    }
    format_filter_free(filtered.filter);
    buf_free(&filtered.out);
}
