#include "helper/base/json.h"

#include <errno.h>
#include <string.h>

#include "helper/base/json_writer.h"
#include "tests/unit/deadline.h"
#include "tests/unit/property.h"

static struct json *parse(const char *text)
{
    struct json *document = NULL;
    struct error error = {0};
    cr_assert_eq(json_parse(text, strlen(text), &document, &error), 0, "%s: %s", text, error.text);
    return document;
}

/* Returns the parser's result, and writes the document again if there is one. */
static int rewrite(const char *bytes, size_t length, struct buf *out)
{
    AUTO_JSON *document = NULL;
    int result = json_parse(bytes, length, &document, NULL);
    if (result == 0)
        json_put_value(&(struct json_writer){.out = out}, NULL, document);
    return result;
}

Test(json, accepts_and_decodes)
{
    static const char *const cases[][2] = {
        {"0", "0"},
        {" -1.5e+10\r\n", "-1.5e+10"},
        {"null", "null"},
        {"[ [ ] , { } ,true,false ]", "[[],{},true,false]"},
        {"{\"\" :\"\",\"a\\u0000\":1,\"a\":2}", "{\"\":\"\",\"a\\u0000\":1,\"a\":2}"},
        {"\"\\/\\b\\f\\n\\\\\\\"\\u00E9\\ud83d\\ude00\"", "\"/\\u0008\\u000c\\n\\\\\\\"é😀\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF out = {0};
        cr_expect_eq(rewrite(cases[i][0], strlen(cases[i][0]), &out), 0, "%s", cases[i][0]);
        cr_expect_str_eq(buf_text(&out), cases[i][1]);
    }
}

Test(json, refuses_what_jsmn_lets_through)
{
    static const char *const cases[] = {
        "",
        " ",
        "[",
        "]",
        "[1,]",
        "[,1]",
        "[1 2]",
        "[1:2]",
        "[1}",
        "[1]]",
        "[]x",
        "{}{}",
        "1,",
        "{\"a\"}",
        "{\"a\":}",
        "{\"a\" 1}",
        "{\"a\"::1}",
        "{\"a\":1,}",
        "{a:1}",
        "{1:1}",
        "{[]:1}",
        "01",
        "-",
        "+1",
        "1.",
        ".1",
        "1e",
        "0x1",
        "NaN",
        "tru",
        "nulll",
        "True",
        "'a'",
        "\"a",
        "\"\t\"",
        "\"\\x41\"",
        "\"\\u12\"",
        "\"\\ud800\"",
        "\"\\udc00\"",
        "\"\\ud800\\u0041\"",
        "\"\xff\"",
        "\uFEFF{}",
        "{\"a\":1,\"b\":2,\"\\u0061\":3}",
        "[{\"a\":1,\"a\":1}]",
    };
    AUTO_BUF out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(rewrite(cases[i], strlen(cases[i]), &out), -EINVAL, "%s", cases[i]);
    cr_expect_eq(rewrite(BYTES("{}\0"), &out), -EINVAL);
    cr_expect_eq(rewrite(BYTES("[\"\0\"]"), &out), -EINVAL);
}

Test(json, an_error_says_what_and_where)
{
    struct json *document = NULL;
    struct error error;
    json_parse(BYTES("{\"a\": 1 \"b\": 2}"), &document, &error);
    cr_expect_str_eq(error.text, "expected ',' or '}' at byte 8");
    cr_expect_null(document);
}

static int parse_nested(size_t depth)
{
    AUTO_BUF text = {0};
    AUTO_BUF out = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buf_add_byte(&text, i < depth ? '[' : ']');
    return rewrite(text.data, text.length, &out);
}

Test(json, nesting_is_bounded)
{
    cr_expect_eq(parse_nested(JSON_MAX_DEPTH), 0);
    cr_expect_eq(parse_nested(JSON_MAX_DEPTH + 1), -EINVAL);
}

/* Quadratic time would take many minutes on each. */
Test(json, large_documents_take_linear_time, .timeout = DEADLINE_SECONDS)
{
    cr_expect_eq(parse_nested(1000000), -EINVAL);
    AUTO_BUF text = {0};
    for (int i = 0; i < 400000; i++)
        buf_format(&text, "%c\"%d\":[]", i ? ',' : '{', i);
    buf_add_byte(&text, '}');
    AUTO_JSON *document = parse(text.data);
    cr_expect_eq(document->length, 400000);
}

Test(json, look_ups_chain_and_check_types)
{
    AUTO_JSON *document =
        parse("{\"a\": {\"b\": [\"x\", \"y\\u0000\", -7, 1.5, 9223372036854775808]}}");
    const struct json *item = json_first(json_get(json_get(document, "a"), "b"));
    int64_t number = 0;
    cr_expect_str_eq(json_text(item), "x");
    cr_expect(item->start == 13 && item->end == 16);
    cr_expect_null(json_text(item = item->next));
    cr_expect(json_integer(item = item->next, &number));
    cr_expect_not(json_integer(item = item->next, &number));
    cr_expect_not(json_integer(item->next, &number));
    cr_expect_eq(number, -7);
    cr_expect_null(json_text(json_first(json_get(json_get(document, "missing"), "b"))));
}

Test(json, the_writer_makes_any_bytes_valid_and_inert)
{
    AUTO_BUF out = {0};
    struct json_writer writer = {.out = &out};
    json_begin_object(&writer, NULL);
    json_begin_array(&writer, "a");
    json_put_integer(&writer, NULL, -1);
    json_put_bool(&writer, NULL, true);
    json_put_text(&writer, NULL, NULL);
    json_end_array(&writer);
    json_put_bytes(&writer, "b", BYTES("\0\x1b\x7f\xc2\x9b\xff"));
    json_put_value(&writer, "c", NULL);
    json_end_object(&writer);
    cr_expect_str_eq(
        buf_text(&out),
        "{\"a\":[-1,true,null],\"b\":\"\\u0000\\u001b\\u007f\\u009b\uFFFD\",\"c\":null}");
}

static void write_random(struct json_writer *writer, const char *key, int depth)
{
    AUTO_BUF text = {0};
    size_t kind = random_below(depth < 4 ? 5 : 3);
    if (kind == 0) {
        json_put_integer(writer, key, (int64_t)random_below(2000) - 1000);
    } else if (kind == 1) {
        json_put_raw(writer, key, random_below(2) ? "false" : NULL);
    } else if (kind == 2) {
        random_text(&text, "a\"\\/\n\x01é€{],:", random_below(10));
        json_put_text(writer, key, buf_text(&text));
    } else {
        (kind == 3 ? json_begin_array : json_begin_object)(writer, key);
        for (size_t left = random_below(5); left > 0; left--) {
            buf_add_byte(&text, 'k');
            write_random(writer, kind == 3 ? NULL : text.data, depth + 1);
        }
        (kind == 3 ? json_end_array : json_end_object)(writer);
    }
}

static void documents_read_back(void)
{
    AUTO_BUF text = {0};
    AUTO_BUF again = {0};
    write_random(&(struct json_writer){.out = &text}, NULL, 0);
    property_assert(rewrite(text.data, text.length, &again) == 0 && same_bytes(&text, &again));

    /* A damaged document is refused, or is another that reads back as well. */
    static const char damage[] = "[]{}\",:\\ 0-e\xff";
    AUTO_BUF damaged = {0};
    text.data[random_below(text.length)] = damage[random_below(sizeof damage)];
    int result = rewrite(text.data, text.length, &damaged);
    buf_resize(&again, 0);
    property_assert(result == -EINVAL || (rewrite(damaged.data, damaged.length, &again) == 0 &&
                                          same_bytes(&damaged, &again)));
}

Test(json, what_is_written_reads_back)
{
    property_check(3000, documents_read_back);
}
