#include "helper/mask/backslash.h"

#include <string.h>

#define NUMBER_WIDTH (sizeof "\\x00" - 1)

static enum escape_status read_hex(const char *text, size_t length, struct escape *escape)
{
    char percent[NUMBER_WIDTH - 1] = "%";
    size_t digits = (length < NUMBER_WIDTH ? length : NUMBER_WIDTH) - 2;
    memcpy(percent + 1, text + 2, digits);
    enum escape_status status = escape_read_percent(percent, digits + 1, escape);
    escape->width = NUMBER_WIDTH;
    return status;
}

static enum escape_status read_octal(const char *text, size_t length, struct escape *escape)
{
    int byte = 0;
    for (size_t i = 1; i < NUMBER_WIDTH; i++) {
        if (i == length)
            return ESCAPE_CUT;
        if (text[i] < '0' || text[i] > '7')
            return ESCAPE_INVALID;
        byte = byte * 8 + text[i] - '0';
    }
    *escape = (struct escape){.width = NUMBER_WIDTH, .length = 1, .bytes = {(char)byte}};
    return ESCAPE_OK;
}

enum escape_status backslash_read(const char *text, size_t length, struct escape *escape)
{
    static const char quoted[] = " !#$&'()*,;<=>?[]^`{|}~";
    if (length < 2)
        return ESCAPE_CUT;
    if (text[1] == 'x')
        return read_hex(text, length, escape);
    if (text[1] >= '0' && text[1] <= '3')
        return read_octal(text, length, escape);
    if (!memchr(quoted, text[1], sizeof quoted - 1))
        return escape_read_json(text, length, escape);
    *escape = (struct escape){.width = 2, .length = 1, .bytes = {text[1]}};
    return ESCAPE_OK;
}
