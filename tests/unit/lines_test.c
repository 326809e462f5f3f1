#include "helper/base/lines.h"

#include <string.h>

#include "tests/unit/property.h"

static void record(void *log, enum line_status status, const char *bytes, size_t length)
{
    static const char *const names[] = {"ok", "malformed", "long"};
    buf_format(log, "%s(%s)%s", names[status], bytes, strlen(bytes) == length ? "" : "unended");
}

static void expect_lines(size_t limit, const char *text, const char *expected)
{
    size_t length = strlen(text);
    for (size_t first = 0; first <= length; first++) {
        for (size_t second = first; second <= length; second++) {
            AUTO_BUF log = {0};
            struct lines lines = {.limit = limit, .handler = record, .context = &log};
            lines_feed(&lines, text, first);
            lines_feed(&lines, text + first, second - first);
            lines_feed(&lines, text + second, length - second);
            lines_finish(&lines);
            lines_free(&lines);
            cr_assert_str_eq(buf_text(&log), expected);
        }
    }
}

Test(lines, the_limit_counts_bytes_without_the_line_end)
{
    expect_lines(6, "€€\n", "ok(€€)");
    expect_lines(3, "abc\r\nabcd\r\nabc\r\r\n", "ok(abc)long(abc)long(abc)");
    expect_lines(0, "\n\r\n", "ok()ok()");
}

Test(lines, bad_utf8_spoils_only_its_own_line)
{
    expect_lines(3, "\xff\n\xe2\x82\nok\n", "malformed(\xff)malformed(\xe2\x82)ok(ok)");
    expect_lines(1, "\xff\xff\n", "long(\xff)");
}

Test(lines, content_is_kept_as_it_is)
{
    expect_lines(16, " a\rb \n\uFEFF\uFFFD\r\n\nc\n", "ok( a\rb )ok(\uFEFF\uFFFD)ok()ok(c)");
}

Test(lines, a_last_line_needs_no_line_end)
{
    expect_lines(3, "", "");
    expect_lines(3, "ab\r", "ok(ab\r)");
    expect_lines(3, "abc\r", "long(abc)");
}

Test(lines, overflow_is_reported_once_and_at_once)
{
    AUTO_BUF log = {0};
    struct lines lines = {.limit = 3, .handler = record, .context = &log};
    lines_feed(&lines, BYTES("abc"));
    cr_expect_eq(log.length, 0);
    lines_feed(&lines, BYTES("d"));
    cr_expect_str_eq(buf_text(&log), "long(abc)");
    for (int i = 0; i < 10000; i++)
        lines_feed(&lines, BYTES("more"));
    cr_expect_eq(lines.partial.length, 0);
    lines_feed(&lines, BYTES("\nok\n"));
    cr_expect_str_eq(buf_text(&log), "long(abc)ok(ok)");
    lines_free(&lines);
}

Test(lines, a_line_that_memory_could_not_hold_is_not_passed_as_whole)
{
    AUTO_BUF log = {0};
    struct lines lines = {.limit = 9, .handler = record, .context = &log};
    lines_feed(&lines, BYTES("ab"));
    lines.partial.failed = true;
    lines_feed(&lines, BYTES("cd\nok\n"));
    cr_expect_str_eq(buf_text(&log), "long(ab)ok(ok)");
    lines_free(&lines);
}

static void feed(void *lines, const char *bytes, size_t length)
{
    lines_feed(lines, bytes, length);
}

static void split_changes_nothing(void)
{
    AUTO_BUF text = {0};
    AUTO_BUF expected = {0};
    AUTO_BUF log = {0};
    random_text(&text, "aab\r\né", random_below(200));
    struct lines lines = {.limit = random_below(12), .handler = record, .context = &expected};
    lines_feed(&lines, text.data, text.length);
    lines_finish(&lines);
    lines.context = &log;
    random_split(&text, feed, &lines);
    lines_finish(&lines);
    lines_free(&lines);
    property_assert(same_bytes(&log, &expected));
}

Test(lines, any_split_gives_the_same_lines)
{
    property_check(2000, split_changes_nothing);
}
