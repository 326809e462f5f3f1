#include "helper/base/quote.h"

#include <string.h>

#include "helper/base/utf8.h"

void quote_shell(struct buf *out, const char *word)
{
    if (*word && !word[strspn(word, ASCII_ALPHANUMERIC "%+,-./:=@_")]) {
        buf_add_text(out, word);
        return;
    }
    buf_add_byte(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_byte(out, *word);
    }
    buf_add_byte(out, '\'');
}

void quote_terminal(struct buf *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        at += utf8_decode_lossy(bytes + at, length - at, &character);
        if (!utf8_is_control(character) || character == '\n' || character == '\t')
            utf8_encode(out, character);
        else if (character == '\r')
            buf_add_text(out, "\\r");
        else
            buf_format(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
    }
}

void quote_url(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(ASCII_ALPHANUMERIC "-._~", *text))
            buf_add_byte(out, *text);
        else
            buf_format(out, "%%%02X", (unsigned char)*text);
    }
}
