#include "bridge/http/message.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "helper/base/texts.h"
#include "helper/base/units.h"

#define LARGEST_CHUNK (1ULL << 56)

void head_free(struct head *head)
{
    free(head->method);
    free(head->target);
    *head = (struct head){0};
}

/* The length of the head, or 0 if its empty line has not come. Lines may end in a bare LF. */
static size_t head_length(const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        const char *newline = memchr(bytes + at, '\n', length - at);
        if (!newline)
            break;
        size_t line = (size_t)(newline - bytes) - at;
        bool is_empty = line == 0 || (line == 1 && bytes[at] == '\r');
        at += line + 1;
        if (is_empty)
            return at;
    }
    return 0;
}

/* The value if the line is that field, without the space around it; else NULL. */
static const char *field_value(char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':')
        return NULL;
    for (size_t end = strlen(line); strchr(" \t", line[end - 1]); end--)
        line[end - 1] = '\0';
    return line + length + 1 + strspn(line + length + 1, " \t");
}

static bool read_field(char *line, struct head *head)
{
    const char *length = field_value(line, "Content-Length");
    const char *coding = field_value(line, "Transfer-Encoding");
    const char *expectation = field_value(line, "Expect");
    int64_t number = 0;
    if (line[strcspn(line, ": \t")] != ':')
        return false;
    if (length && (!parse_number(length, 0, INT64_MAX, &number) ||
                   (head->has_length && head->content_length != (uint64_t)number)))
        return false;
    if (coding && (head->is_chunked || strcasecmp(coding, "chunked") != 0))
        return false;
    head->has_length = head->has_length || length;
    head->content_length = length ? (uint64_t)number : head->content_length;
    head->is_chunked = head->is_chunked || coding;
    head->expects_continue = head->expects_continue || expectation;
    return true;
}

/* Fills in all but what the first line says, whose words go to `words`. */
static int parse_fields(const char *bytes, size_t length, struct head *head, struct texts *words)
{
    head_free(head);
    head->length = head_length(bytes, length);
    if ((head->length ? head->length : length) > HEAD_MAX_BYTES)
        return -EFBIG;
    if (head->length == 0)
        return 0;
    for (size_t i = 0; i < head->length; i++)
        if (!bytes[i] || (bytes[i] == '\r' && bytes[i + 1] != '\n'))
            return -EPROTO;

    AUTO_FREE char *text = text_copy_bytes(bytes, head->length);
    AUTO_TEXTS lines = {0};
    texts_split(&lines, text, "\r\n");
    if (lines.count == 0)
        return -EPROTO;
    texts_split(words, lines.items[0], " ");
    for (size_t i = 1; i < lines.count; i++)
        if (!read_field(lines.items[i], head))
            return -EPROTO;
    return 1;
}

int head_parse_request(const char *bytes, size_t length, struct head *head)
{
    AUTO_TEXTS words = {0};
    int result = parse_fields(bytes, length, head, &words);
    if (result <= 0)
        return result;
    if (words.count != 3 || (head->is_chunked && head->has_length) ||
        !(text_equal(words.items[2], "HTTP/1.1") ||
          (text_equal(words.items[2], "HTTP/1.0") && !head->is_chunked)))
        return -EPROTO;
    head->method = text_copy(words.items[0]);
    head->target = text_copy(words.items[1]);
    return 1;
}

int head_parse_reply(const char *bytes, size_t length, struct head *head)
{
    AUTO_TEXTS words = {0};
    int64_t status = 0;
    int result = parse_fields(bytes, length, head, &words);
    if (result <= 0)
        return result;
    if (words.count < 2 || !text_after(words.items[0], "HTTP/1.") ||
        !parse_number(words.items[1], 100, 999, &status))
        return -EPROTO;
    head->status = (int)status;
    return 1;
}

void head_rewrite(const char *bytes, const struct head *head, const char *target,
                  const struct buf *body, struct buf *out)
{
    AUTO_FREE char *text = text_copy_bytes(bytes, head->length);
    AUTO_TEXTS lines = {0};
    texts_split(&lines, text, "\r\n");
    buf_format(out, "%s %s%s\r\n", head->method, target, strstr(lines.items[0], " HTTP/1."));
    for (size_t i = 1; i < lines.count; i++) {
        char *line = lines.items[i];
        if (!body || !(field_value(line, "Content-Length") || field_value(line, "Expect") ||
                       field_value(line, "Transfer-Encoding")))
            buf_format(out, "%s\r\n", line);
    }
    if (body)
        buf_format(out, "Content-Length: %zu\r\n", body->length);
    buf_add_text(out, "\r\n");
    if (body)
        buf_add(out, body->data, body->length);
}

struct body body_of_request(const struct head *head)
{
    if (head->is_chunked)
        return (struct body){BODY_CHUNK_START, 0};
    return (struct body){head->content_length ? BODY_COUNTED : BODY_DONE, head->content_length};
}

struct body body_of_reply(const struct head *head, const char *request_method)
{
    if (head->status == 101)
        return (struct body){BODY_ENDLESS, 0};
    if (head->status < 200 || head->status == 204 || head->status == 304 ||
        text_equal(request_method, "HEAD"))
        return (struct body){BODY_DONE, 0};
    if (head->is_chunked || head->has_length)
        return body_of_request(head);
    return (struct body){BODY_ENDLESS, 0};
}

/* One byte of what surrounds the chunks. Returns whether it can stand there. */
static bool scan_framing(struct body *body, unsigned char byte)
{
    bool in_size = body->state == BODY_CHUNK_START || body->state == BODY_CHUNK_SIZE;
    if (in_size && isxdigit(byte)) {
        body->left = body->left * 16 + (isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10);
        body->state = BODY_CHUNK_SIZE;
        return body->left < LARGEST_CHUNK;
    }
    switch (body->state) {
    case BODY_CHUNK_SIZE:
    case BODY_CHUNK_LINE:
        body->state = byte != '\n' ? BODY_CHUNK_LINE
                      : body->left ? BODY_CHUNK_DATA
                                   : BODY_TRAILER_START;
        return true;
    case BODY_CHUNK_END:
        body->state = byte == '\n' ? BODY_CHUNK_START : BODY_CHUNK_END;
        return byte == '\r' || byte == '\n';
    case BODY_TRAILER_START:
        if (byte != '\r')
            body->state = byte == '\n' ? BODY_DONE : BODY_TRAILER_LINE;
        return true;
    case BODY_TRAILER_LINE:
        body->state = byte == '\n' ? BODY_TRAILER_START : BODY_TRAILER_LINE;
        return true;
    default:
        return false;
    }
}

ssize_t body_scan(struct body *body, const char *bytes, size_t length, struct buf *payload)
{
    size_t at = 0;
    while (at < length && body->state != BODY_DONE) {
        bool is_counted = body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA;
        if (!is_counted && body->state != BODY_ENDLESS) {
            if (!scan_framing(body, (unsigned char)bytes[at++]))
                return -EPROTO;
            continue;
        }
        size_t count = is_counted && body->left < length - at ? body->left : length - at;
        if (payload)
            buf_add(payload, bytes + at, count);
        at += count;
        body->left -= is_counted ? count : 0;
        if (is_counted && body->left == 0)
            body->state = body->state == BODY_COUNTED ? BODY_DONE : BODY_CHUNK_END;
    }
    return (ssize_t)at;
}
