/* UTF-8, strictly: no overlong form, surrogate, or code point past U+10FFFF. */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"

#define UTF8_REPLACEMENT 0xFFFD

/* Decodes one character. Returns its length in bytes, or 0 if it is invalid or cut off. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point);

bool utf8_is_valid(const char *bytes, size_t length);
void utf8_encode(struct buf *out, uint32_t code_point);
