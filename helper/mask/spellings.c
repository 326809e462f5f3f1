#include "helper/mask/spellings.h"

#include "helper/base/buf.h"
#include "helper/base/utf8.h"
#include "helper/mask/randomness.h"
#include "helper/mask/strip_newlines.h"
#include "helper/mask/windows.h"

/* With fewer, a window is mostly ordinary text, and would be met elsewhere. */
#define RANDOM_BYTES_A_WINDOW 4

static const char *const alphabets[] = {ASCII_ALPHANUMERIC "+/", ASCII_ALPHANUMERIC "-_"};

/* Windows leave under 8 bytes of a secret however it is quoted. These leave none. */
static const struct quoting {
    const char *bytes;
    const char *written[5];
} quotings[] = {
    {" ", {"+"}},
    {"'", {"'\\''"}},
    {"'", {"'\"'\"'"}},
    {"'", {"''"}},
    {"\"", {"\"\""}},
    {"&<>", {"&amp;", "&lt;", "&gt;"}},
    {"&<>\"", {"&amp;", "&lt;", "&gt;", "&quot;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&#x27;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"}},
};

/* What becomes of the characters outside ASCII. */
enum accents {
    ACCENTS_KEPT,
    ACCENTS_LATIN1, /* which is what the \xe4 of YAML and Python is read as */
    ACCENTS_NUMBERED,
};

/* Adds the first character as an XML reference, and returns how many bytes it had. */
static size_t add_numbered(struct buf *text, const char *bytes, size_t length)
{
    size_t width = (uint8_t)bytes[0] >= 0xF0 ? 4 : (uint8_t)bytes[0] >= 0xE0 ? 3 : 2;
    unsigned code = (uint8_t)bytes[0] & 0x7Fu >> width;
    size_t at = 1;
    for (; at < width && at < length; at++)
        code = code << 6 | ((uint8_t)bytes[at] & 0x3Fu);
    buf_format(text, "&#%u;", code);
    return at;
}

static void spell_plain(const struct spelling_sink *sink, const char *bytes, size_t length,
                        const struct quoting *quoting, enum accents accents)
{
    AUTO_BUF text = {0};
    for (size_t i = 0; i < length; i++) {
        const char *quoted = quoting && bytes[i] ? strchr(quoting->bytes, bytes[i]) : NULL;
        if (quoted) {
            buf_add_text(&text, quoting->written[quoted - quoting->bytes]);
        } else if (accents == ACCENTS_LATIN1 && (bytes[i] & 0xFE) == 0xC2 && i + 1 < length) {
            buf_add_byte(&text, (char)((bytes[i] & 3) << 6 | (bytes[i + 1] & 0x3F)));
            i++;
        } else if (accents == ACCENTS_NUMBERED && (uint8_t)bytes[i] >= 0xC0) {
            i += add_numbered(&text, bytes + i, length - i) - 1;
        } else if (!is_line_end(bytes[i])) {
            buf_add_byte(&text, bytes[i]);
        } else if (!is_line_end(bytes[i - 1])) {
            buf_add_byte(&text, '\n');
        }
    }
    if (accents != ACCENTS_LATIN1 || text.length >= WINDOW_BYTES)
        sink->whole(sink->context, FORM_PLAIN, text.data, text.length);
}

/* The six bits from bit number `bit` on, with zeros past the end. */
static unsigned sextet(const char *bytes, size_t length, size_t bit)
{
    size_t at = bit / 8;
    unsigned pair = (uint8_t)bytes[at] << 8 | (at + 1 < length ? (uint8_t)bytes[at + 1] : 0);
    return pair >> (10 - bit % 8) & 63;
}

/* Inside a longer text a secret begins 0, 2 or 4 bits before a digit does. The digits at its edges
 * depend on its neighbours, so this gives those in between. */
static void encode(struct buf *text, const char *bytes, size_t length, size_t shift,
                   const char *digits)
{
    buf_resize(text, 0);
    buf_reserve(text, length * 2);
    buf_resize(text, (length * 8 - shift) / 6);
    for (size_t i = 0; i < text->length; i++)
        text->data[i] = digits[sextet(bytes, length, shift + i * 6)];
}

static void spell_base64(const struct spelling_sink *sink, const char *bytes, size_t length,
                         const char *digits)
{
    AUTO_BUF text = {0};
    for (size_t shift = 0; shift <= 4; shift += 2) {
        encode(&text, bytes, length, shift, digits);
        sink->whole(sink->context, FORM_BASE64, text.data, text.length);
        if (shift > 0 || length % 3 == 0)
            continue;
        /* Encoded by itself, its last digit and the padding are known too. */
        buf_add_byte(&text, digits[sextet(bytes, length, text.length * 6)]);
        sink->whole(sink->context, FORM_BASE64, text.data, text.length);
        buf_add_text(&text, length % 3 == 1 ? "==" : "=");
        sink->whole(sink->context, FORM_BASE64, text.data, text.length);
    }
}

static bool has_any(const char *bytes, size_t length, const char *set)
{
    for (; *set; set++)
        if (memchr(bytes, *set, length))
            return true;
    return false;
}

static void spell(const struct spelling_sink *sink, const char *bytes, size_t length)
{
    bool has_accents = false;
    for (size_t i = 0; i < length; i++)
        has_accents |= (uint8_t)bytes[i] >= 0xC0;
    spell_plain(sink, bytes, length, NULL, ACCENTS_KEPT);
    if (has_accents)
        spell_plain(sink, bytes, length, NULL, ACCENTS_LATIN1);
    for (const struct quoting *quoting = quotings; quoting < quotings + COUNT_OF(quotings);
         quoting++) {
        if (has_any(bytes, length, quoting->bytes))
            spell_plain(sink, bytes, length, quoting, ACCENTS_KEPT);
        if (has_accents && quoting->bytes[0] == '&')
            spell_plain(sink, bytes, length, quoting, ACCENTS_NUMBERED);
    }
    for (size_t i = 0; i < COUNT_OF(alphabets); i++)
        spell_base64(sink, bytes, length, alphabets[i]);
}

static void spell_line(const struct spelling_sink *sink, const char *start, const char *end)
{
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if (end - start >= WINDOW_BYTES)
        spell(sink, start, (size_t)(end - start));
}

/* Padding, such as the zeros of a number or of a key, is random nowhere. */
static bool is_varied(const char *window)
{
    size_t different = 0;
    for (size_t i = 0; i < WINDOW_BYTES; i++)
        different += !memchr(window, window[i], i);
    return different > 2;
}

static bool is_telling(const char *window, const bool *is_random, size_t covered)
{
    size_t count = 0;
    for (size_t i = 0; i < covered; i++)
        count += is_random[i];
    return count >= RANDOM_BYTES_A_WINDOW && is_varied(window);
}

/* As written, and as a web form has it. */
static void list_plain_window(const struct spelling_sink *sink, const char *window)
{
    char in_form[WINDOW_BYTES];
    for (size_t i = 0; i < WINDOW_BYTES; i++)
        in_form[i] = (char)(window[i] == ' ' ? '+' : window[i]);
    sink->window(sink->context, window);
    sink->window(sink->context, in_form);
}

static void list_windows(const struct spelling_sink *sink, const char *bytes, size_t length,
                         bool is_guess)
{
    AUTO_FREE bool *is_random = randomness_find(bytes, length);
    bool is_phrase = !is_guess && randomness_is_phrase(bytes, length, is_random);
    for (size_t at = 0; at + WINDOW_BYTES <= length; at++) {
        if (is_phrase ? randomness_joins_words(bytes + at, WINDOW_BYTES)
                      : is_telling(bytes + at, is_random + at, WINDOW_BYTES) &&
                            !has_any(bytes + at, WINDOW_BYTES, "\r\n"))
            list_plain_window(sink, bytes + at);
    }
    AUTO_BUF text = {0};
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        for (size_t shift = 0; shift <= 4; shift += 2) {
            encode(&text, bytes, length, shift, alphabets[i]);
            for (size_t at = 0; at + WINDOW_BYTES <= text.length; at++)
                if (is_telling(text.data + at, is_random + (shift + at * 6) / 8,
                               WINDOW_BYTES * 6 / 8))
                    sink->window(sink->context, text.data + at);
        }
    }
}

void spellings_list(const char *bytes, size_t length, bool is_guess,
                    const struct spelling_sink *sink)
{
    if (sink->window && length >= WINDOW_BYTES)
        list_windows(sink, bytes, length, is_guess);
    spell(sink, bytes, length);
    if (!has_any(bytes, length, "\r\n \t"))
        return;
    for (size_t start = 0, end = 0; end <= length; end++) {
        if (end < length && !is_line_end(bytes[end]))
            continue;
        spell_line(sink, bytes + start, bytes + end);
        start = end + 1;
    }
}
