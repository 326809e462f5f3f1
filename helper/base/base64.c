#include "helper/base/base64.h"

#include <string.h>

#include "helper/base/utf8.h"

void base64_encode(struct buf *out, const char *bytes, size_t length)
{
    static const char digits[] = ASCII_ALPHANUMERIC "+/";
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 3; i++)
            group = group << 8 | (i < length ? (unsigned char)bytes[i] : 0U);
        char spelled[] = "====";
        for (size_t i = 0; i < 4 && i <= length - at; i++)
            spelled[i] = digits[group >> (18 - 6 * i) & 63];
        buf_add(out, spelled, 4);
    }
}

bool base64_decode(struct buf *out, const char *text, size_t length)
{
    static const char digits[] = ASCII_ALPHANUMERIC "+/-_";
    while (length > 0 && text[length - 1] == '=')
        length--;
    uint32_t group = 0;
    for (size_t at = 0; at < length; at++) {
        const char *digit = text[at] ? strchr(digits, text[at]) : NULL;
        if (!digit)
            return false;
        uint32_t value = (uint32_t)(digit - digits);
        group = group << 6 | (value < 64 ? value : value - 2);
        if (at % 4 != 0)
            buf_add_byte(out, (char)(group >> (6 - 2 * (at % 4)) & 255));
    }
    return length % 4 != 1;
}
