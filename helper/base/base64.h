/* Base64, as in RFC 4648. */
#pragma once

#include "helper/base/buf.h"

/* Adds the bytes in the standard alphabet, padded, on one line. */
void base64_encode(struct buf *out, const char *bytes, size_t length);

/* Adds what the text spells, in either alphabet, padded or not. False if it is not base64. */
bool base64_decode(struct buf *out, const char *text, size_t length);
