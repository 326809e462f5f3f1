/* UTF-8, strictly: no overlong form, surrogate, or code point past U+10FFFF. */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"

#define UTF8_REPLACEMENT 0xFFFD
#define UTF8_MAX_BYTES 4

#define ASCII_DIGITS "0123456789"

/* In the order of base64. */
#define ASCII_ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* Decodes one character. Returns its length in bytes, or 0 if it is invalid or cut off. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point);

/* The same for text that is not empty, but an invalid byte is read as U+FFFD. */
size_t utf8_decode_lossy(const char *bytes, size_t length, uint32_t *code_point);

bool utf8_is_valid(const char *bytes, size_t length);
void utf8_encode(struct buf *out, uint32_t code_point);

/* Encodes into `bytes` and returns the length. */
size_t utf8_write(char bytes[static UTF8_MAX_BYTES], uint32_t code_point);

/* Whether a character acts on a display: C0, DEL, C1, a line or paragraph separator, or a
 * bidirectional embedding, override or isolate. */
bool utf8_is_control(uint32_t code_point);
