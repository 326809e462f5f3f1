#include "helper/base/escape.h"

#include <string.h>

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Reads text of the shape `form`, in which each # stands for a hex digit. */
static enum escape_status read_form(const char *form, const char *text, size_t length,
                                    uint32_t *value)
{
    *value = 0;
    for (size_t i = 0; form[i]; i++) {
        if (i == length)
            return ESCAPE_CUT;
        if (form[i] == '#' ? hex_value(text[i]) < 0 : text[i] != form[i])
            return ESCAPE_INVALID;
        if (form[i] == '#')
            *value = *value << 4 | (uint32_t)hex_value(text[i]);
    }
    return ESCAPE_OK;
}

static enum escape_status read_unicode(const char *text, size_t length, struct escape *escape)
{
    static const char form[] = "\\u####";
    size_t width = sizeof form - 1;
    uint32_t code_point;
    enum escape_status status = read_form(form, text, length, &code_point);
    if (status != ESCAPE_OK)
        return status;
    if (code_point >= 0xD800 && code_point <= 0xDFFF) {
        if (code_point >= 0xDC00)
            return ESCAPE_INVALID;
        uint32_t low;
        status = read_form(form, text + width, length - width, &low);
        if (status != ESCAPE_OK)
            return status;
        if (low < 0xDC00 || low > 0xDFFF)
            return ESCAPE_INVALID;
        code_point = 0x10000 + ((code_point - 0xD800) << 10) + (low - 0xDC00);
        width *= 2;
    }
    escape->width = width;
    escape->length = utf8_write(escape->bytes, code_point);
    return ESCAPE_OK;
}

enum escape_status escape_read_json(const char *text, size_t length, struct escape *escape)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = length > 1 ? memchr(letters, text[1], sizeof letters - 1) : NULL;
    if (!letter)
        return read_unicode(text, length, escape);
    *escape = (struct escape){.width = 2, .length = 1, .bytes = {meanings[letter - letters]}};
    return ESCAPE_OK;
}

enum escape_status escape_read_percent(const char *text, size_t length, struct escape *escape)
{
    uint32_t byte;
    enum escape_status status = read_form("%##", text, length, &byte);
    if (status == ESCAPE_OK)
        *escape = (struct escape){.width = 3, .length = 1, .bytes = {(char)byte}};
    return status;
}
