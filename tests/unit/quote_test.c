#include "helper/base/quote.h"

#include <string.h>

#include "helper/base/utf8.h"
#include "tests/unit/property.h"

Test(quote, shell_words)
{
    static const char *const cases[][2] = {
        {"agent-s1", "agent-s1"}, {"", "''"},   {"a b", "'a b'"}, {"it's", "'it'\\''s'"},
        {"$(id)", "'$(id)'"},     {"~", "'~'"}, {"*", "'*'"},     {"a\nb", "'a\nb'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF out = {0};
        quote_shell(&out, cases[i][0]);
        cr_expect_str_eq(buf_text(&out), cases[i][1]);
    }
}

Test(quote, terminal_text_is_inert)
{
    AUTO_BUF out = {0};
    quote_terminal(&out, BYTES("é\t\n\r\0\x1b[2J\x7f\xc2\x9b\xff\xe2\x82"));
    utf8_encode(&out, '|');
    quote_terminal(&out, (char[]){'\xe2', '\x80', '\xae'}, 3);
    cr_expect_str_eq(buf_text(&out), "é\t\n\\r\\x00\\x1b[2J\\x7f\\u009b\uFFFD\uFFFD\uFFFD|\\u202e");
}

Test(quote, url)
{
    AUTO_BUF out = {0};
    quote_url(&out, "a-._~ /?%é");
    cr_expect_str_eq(buf_text(&out), "a-._~%20%2F%3F%25%C3%A9");
}

Test(utf8, every_character_but_a_surrogate_reads_back)
{
    uint32_t character = 0;
    for (; character <= 0x10FFFF; character++) {
        char bytes[UTF8_MAX_BYTES];
        uint32_t read = 0;
        size_t size = utf8_write(bytes, character);
        bool valid = utf8_decode(bytes, size, &read) == size && read == character;
        if (valid == (character >= 0xD800 && character <= 0xDFFF))
            break;
    }
    cr_expect_eq(character, 0x110000, "U+%04X", character);
}

Test(utf8, refuses_overlong_stray_and_cut_forms)
{
    static const char *const cases[] = {
        "\xc0\x80", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\x80",
        "\xe2\x82", "\xc3(",        "\xf8\x88\x80\x80",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_not(utf8_is_valid(cases[i], strlen(cases[i])), "case %zu", i);
}
