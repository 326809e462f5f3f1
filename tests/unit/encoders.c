#include "tests/unit/encoders.h"

#include <string.h>

#include "helper/base/utf8.h"
#include "tests/unit/property.h"

static struct buf take(struct buf *text)
{
    struct buf old = *text;
    *text = (struct buf){0};
    return old;
}

void encode_base64(struct buf *text)
{
    const char *digits = random_below(2) ? ASCII_ALPHANUMERIC "+/" : ASCII_ALPHANUMERIC "-_";
    const char *line_end = random_below(2) ? "\n" : "\r\n";
    size_t width = random_below(2) ? SIZE_MAX : 4 + random_below(73);
    AUTO_BUF old = take(text);
    AUTO_BUF input = {0};
    random_text(&input, "user:", random_below(6));
    buf_add(&input, old.data, old.length);
    random_text(&input, "\n", random_below(2));
    unsigned bits = 0;
    for (size_t at = 0, have = 0, column = 0; at < input.length || have > 0; column++) {
        if (have < 6 && at < input.length) {
            bits = bits << 8 | (uint8_t)input.data[at++];
            have += 8;
        }
        if (column > 0 && column % width == 0)
            buf_add_text(text, line_end);
        buf_add_byte(text, digits[(have < 6 ? bits << (6 - have) : bits >> (have - 6)) & 63]);
        have = have < 6 ? 0 : have - 6;
    }
}

void encode_percent(struct buf *text)
{
    bool plus = random_below(2);
    bool upper = random_below(2);
    size_t eagerness = random_below(4);
    AUTO_BUF old = take(text);
    for (size_t at = 0; at < old.length; at++) {
        uint8_t byte = (uint8_t)old.data[at];
        if (byte == ' ' && plus)
            buf_add_byte(text, '+');
        else if (strchr("%\\ ", byte) || byte > 0x7F || random_below(3) < eagerness)
            buf_format(text, upper ? "%%%02X" : "%%%02x", byte);
        else
            buf_add_byte(text, (char)byte);
    }
}

void encode_json(struct buf *text)
{
    bool slashes = random_below(2);
    bool eager = random_below(2);
    AUTO_BUF old = take(text);
    for (size_t at = 0; at < old.length;) {
        uint32_t code;
        at += utf8_decode_lossy(old.data + at, old.length - at, &code);
        if (eager && code > 0xFFFF)
            buf_format(text, "\\u%04x\\u%04X", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
        else if (eager && code != ' ' && random_below(4) == 0)
            buf_format(text, "\\u%04x", code);
        else if (code == '"' || code == '\\' || (code == '/' && slashes))
            buf_format(text, "\\%c", (char)code);
        else if (code == '\n' || code == '\r')
            buf_add_text(text, code == '\n' ? "\\n" : "\\r");
        else
            utf8_encode(text, code);
    }
}

void encode_somehow(struct buf *text)
{
    if (random_below(3) == 0)
        encode_base64(text);
    for (size_t left = random_below(4); left > 0; left--)
        (random_below(3) ? encode_json : encode_percent)(text);
}
