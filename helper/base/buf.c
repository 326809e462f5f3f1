#include "helper/base/buf.h"

#include <stdio.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t extra)
{
    size_t needed = buf->length + extra + 1;
    if (!buf->failed && needed > buf->capacity) {
        size_t doubled = buf->capacity ? buf->capacity * 2 : 128;
        size_t capacity = needed > doubled ? needed : doubled;
        char *data = memory_resize(buf->data, capacity, 1);
        buf->failed = !data;
        if (data) {
            buf->data = data;
            buf->capacity = capacity;
            data[buf->length] = '\0';
        }
    }
    return buf->failed ? NULL : buf->data + buf->length;
}

void buf_resize(struct buf *buf, size_t length)
{
    if (buf->data) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
    char *room = length > 0 ? buf_reserve(buf, length) : NULL;
    if (room) {
        memcpy(room, bytes, length);
        buf_resize(buf, buf->length + length);
    }
}

void buf_add_byte(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_vformat(struct buf *buf, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *room = length > 0 ? buf_reserve(buf, (size_t)length) : NULL;
    if (room) {
        vsnprintf(room, (size_t)length + 1, format, arguments);
        buf->length += (size_t)length;
    }
}

void buf_format(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(buf, format, arguments);
    va_end(arguments);
}

void buf_consume(struct buf *buf, size_t count)
{
    size_t rest = count < buf->length ? buf->length - count : 0;
    if (rest > 0)
        memmove(buf->data, buf->data + count, rest);
    buf_resize(buf, rest);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : text_copy("");
    *buf = (struct buf){0};
    return text;
}

size_t bytes_find_token(const char *bytes, size_t length, const char *token)
{
    const char *end = bytes + length;
    for (const char *at = bytes; (at = memchr(at, token[0], (size_t)(end - at))); at++)
        if (memcmp(at, token, strnlen(token, (size_t)(end - at))) == 0)
            return (size_t)(at - bytes);
    return length;
}
