#include "helper/base/utf8.h"

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (length == 0)
        return 0;
    uint8_t lead = (uint8_t)bytes[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    size_t size = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || size > length)
        return 0;
    uint32_t value = lead & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3F);
    }
    if (value < smallest[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 0;
    *code_point = value;
    return size;
}

size_t utf8_decode_lossy(const char *bytes, size_t length, uint32_t *code_point)
{
    *code_point = UTF8_REPLACEMENT;
    size_t size = utf8_decode(bytes, length, code_point);
    return size ? size : 1;
}

bool utf8_is_valid(const char *bytes, size_t length)
{
    uint32_t code_point;
    for (size_t at = 0, size; at < length; at += size) {
        size = bytes[at] & 0x80 ? utf8_decode(bytes + at, length - at, &code_point) : 1;
        if (size == 0)
            return false;
    }
    return true;
}

size_t utf8_write(char bytes[static UTF8_MAX_BYTES], uint32_t code_point)
{
    static const uint8_t lead[] = {[1] = 0, [2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(0x80 | (code_point & 0x3F));
    bytes[0] = (char)(lead[size] | code_point);
    return size;
}

void utf8_encode(struct buf *out, uint32_t code_point)
{
    char bytes[UTF8_MAX_BYTES];
    buf_add(out, bytes, utf8_write(bytes, code_point));
}

bool utf8_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) ||
           (code_point >= 0x2028 && code_point <= 0x202E) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}
