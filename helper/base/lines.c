#include "helper/base/lines.h"

#include <string.h>

#include "helper/base/utf8.h"

/* A line that memory could not hold is too long as well: a part must never pass for the whole. */
static void deliver(struct lines *lines)
{
    struct buf *line = &lines->partial;
    enum line_status status = LINE_OK;
    if (line->failed || line->length > lines->limit)
        status = LINE_TOO_LONG;
    else if (!utf8_is_valid(line->data, line->length))
        status = LINE_MALFORMED;
    if (line->length > lines->limit)
        buf_resize(line, lines->limit);
    lines->handler(lines->context, status, buf_text(line), line->length);
    buf_resize(line, 0);
    line->failed = false;
}

static bool ends_with_cr(const struct buf *line)
{
    return line->length > 0 && line->data[line->length - 1] == '\r';
}

/* Takes a piece of a line. One CR past the limit is allowed, since an LF may follow it. */
static void gather(struct lines *lines, const char *bytes, size_t length)
{
    struct buf *line = &lines->partial;
    size_t room = lines->limit + 2 - line->length;
    buf_add(line, bytes, length < room ? length : room);
    if (line->failed || line->length - ends_with_cr(line) > lines->limit) {
        lines->skipping = true;
        deliver(lines);
    }
}

static void end_line(struct lines *lines)
{
    if (lines->skipping) {
        lines->skipping = false;
        return;
    }
    buf_resize(&lines->partial, lines->partial.length - ends_with_cr(&lines->partial));
    deliver(lines);
}

void lines_feed(struct lines *lines, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        const char *end = memchr(bytes + at, '\n', length - at);
        size_t size = end ? (size_t)(end - bytes) - at : length - at;
        if (!lines->skipping)
            gather(lines, bytes + at, size);
        if (end)
            end_line(lines);
        at += size + 1;
    }
}

void lines_finish(struct lines *lines)
{
    if (lines->partial.length > 0)
        deliver(lines);
    lines->skipping = false;
}

void lines_free(struct lines *lines)
{
    buf_free(&lines->partial);
}
