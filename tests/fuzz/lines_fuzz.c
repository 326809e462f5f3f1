/* However a stream is split, the reader gives the lines that cutting it at once would give. */
#include "helper/base/lines.h"
#include "helper/base/utf8.h"
#include "tests/fuzz/fuzz.h"

static void note(struct buf *seen, enum line_status status, struct bytes line)
{
    buf_format(seen, "%d %zu ", status, line.length);
    buf_add(seen, line.data, line.length);
}

static void on_line(void *seen, enum line_status status, const char *bytes, size_t length)
{
    CHECK(bytes[length] == '\0');
    note(seen, status, (struct bytes){bytes, length});
}

static void cut_at_once(struct bytes input, size_t limit, struct buf *seen)
{
    while (input.length > 0) {
        size_t left = input.length;
        struct bytes line = take_until(&input, "\n");
        line.length -= line.length < left && line.length > 0 && line.data[line.length - 1] == '\r';
        if (line.length > limit)
            note(seen, LINE_TOO_LONG, take(&line, limit));
        else
            note(seen, utf8_is_valid(line.data, line.length) ? LINE_OK : LINE_MALFORMED, line);
    }
}

void fuzz(struct bytes input)
{
    AUTO_BUF expected = {0};
    AUTO_BUF seen = {0};
    struct lines lines = {.limit = choose(24), .handler = on_line, .context = &seen};
    cut_at_once(input, lines.limit, &expected);
    while (input.length > 0) {
        struct bytes piece = take_some(&input);
        lines_feed(&lines, piece.data, piece.length);
        CHECK(lines.partial.length <= lines.limit + 1);
    }
    lines_finish(&lines);
    lines_free(&lines);
    CHECK(same_bufs(&seen, &expected));
}
