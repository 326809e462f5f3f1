/* A growing run of bytes. Start from {0}. Callers bound what they put in. */
#pragma once

#include <stdbool.h>

#include "helper/base/memory.h"

struct buf {
    char *data; /* NULL until first used; then always followed by a NUL */
    size_t length;
    size_t capacity;
    bool failed; /* memory ran out and bytes were dropped; never so in the executable */
};

#define AUTO_BUF __attribute__((cleanup(buf_free))) struct buf

void buf_free(struct buf *buf);

/* Room for `extra` bytes at the end, to be claimed with buf_resize(). NULL if `failed`. */
char *buf_reserve(struct buf *buf, size_t extra);

/* Sets the length, which must be within what was added or reserved. */
void buf_resize(struct buf *buf, size_t length);

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_add_byte(struct buf *buf, char byte);
void buf_add_text(struct buf *buf, const char *text);
void buf_format(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vformat(struct buf *buf, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Drops `count` bytes from the front. */
void buf_consume(struct buf *buf, size_t count);

/* Where `token` begins among the bytes, or a part of it that reaches their end; else `length`. */
size_t bytes_find_token(const char *bytes, size_t length, const char *token);

/* The contents as a C string, never NULL. */
const char *buf_text(const struct buf *buf);

/* Hands the contents over as a C string to be freed, and leaves the buffer empty. */
char *buf_take(struct buf *buf);
