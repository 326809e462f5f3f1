#include "helper/mask/randomness.h"

#include <string.h>

#include "helper/base/memory.h"

enum {
    LONGEST_ABBREVIATION = 5, /* https, mysql */
    SHORTEST_WORD = 4,
    LONGEST_WORD = 20,
    LONGEST_NUMBER = 7,
    LONGEST_SUFFIX = 4, /* of digits, as in oauth2 */
    LONGEST_GAP = 20,   /* that looks ordinary by chance, inside random text */
};

/* The letters that often follow each letter in English and in technical names. */
static const char *const followers[26] = {
    "bcdfgiklmnprstuvwxyz",
    "aeijlorsuy",
    "acehiklortuy",
    "abdegilmorsuy",
    "abcdefgilmnpqrstvwxy",
    "aefilortuy",
    "aeghilnorsu",
    "aeimortuy",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeinsu",
    "adefhilostuy",
    "abeimopsuy",
    "acdefgiklnopstuvy",
    "abcdfgijklmnoprstuvwxy",
    "aehiloprstuy",
    "lu",
    "acdegiklmnoprstuvy",
    "acehiklmopqstuwy",
    "acefghiloprstuwy",
    "abcdefgilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "emnopst",
    "aeiou",
};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_lower(char byte)
{
    return byte >= 'a' && byte <= 'z';
}

static bool is_upper(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static bool is_alphanumeric(char byte)
{
    return is_digit(byte) || is_lower(byte) || is_upper(byte);
}

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool is_pronounceable(const char *letters, size_t length)
{
    size_t rare = 0;
    size_t vowels = 0;
    for (size_t i = 0; i < length; i++) {
        vowels += is_one_of((char)(letters[i] | 0x20), "aeiou");
        rare += i > 0 && !strchr(followers[(letters[i - 1] | 0x20) - 'a'], letters[i] | 0x20);
    }
    return length <= LONGEST_WORD && (rare == 0 || (rare == 1 && vowels * 4 >= length));
}

/* In lower case, in upper case, or with a capital at the start of each word. */
static bool are_words(const char *letters, size_t length)
{
    for (size_t start = 0, end = 0; start < length; start = end) {
        bool capitals = start + 1 < length && is_upper(letters[start]) &&
                        is_upper(letters[start + 1]) && start == 0;
        for (end = start + 1; end < length && is_upper(letters[end]) == capitals;)
            end++;
        if (end - start == length && length <= LONGEST_ABBREVIATION)
            return true;
        if (end - start < 3 || !is_pronounceable(letters + start, end - start))
            return false;
    }
    return true;
}

static bool is_ordinary(const char *token, size_t length)
{
    size_t letters = length;
    while (letters > 0 && is_digit(token[letters - 1]))
        letters--;
    for (size_t i = 0; i < letters; i++)
        if (is_digit(token[i]))
            return length <= 2;
    if (letters == 0)
        return length <= LONGEST_NUMBER;
    return length <= 2 || (length - letters <= LONGEST_SUFFIX && are_words(token, letters));
}

/* Whether a stretch beside random text looks ordinary only by chance. It is real if it has a word,
 * a number or a dotted address, and is either at an edge or a field of its own. */
static bool is_chance(const char *gap, size_t length, bool at_edge)
{
    bool has_word = false;
    bool ends_field = false;
    for (size_t at = 0, run = 0; at < length; at++) {
        run = is_alphanumeric(gap[at]) || (gap[at] == '.' && run > 0 && is_digit(gap[at - 1]))
                  ? run + 1
                  : 0;
        has_word |= run >= SHORTEST_WORD;
        ends_field |= is_one_of(gap[at], "\"@:=\r\n");
    }
    if (length > LONGEST_GAP)
        return false;
    return !has_word || (!at_edge && (!ends_field || length <= LONGEST_GAP / 3));
}

static void fill_gaps(const char *bytes, size_t length, bool *is_random)
{
    for (size_t start = 0, at = 0; at <= length; at++) {
        if (at < length && !is_random[at])
            continue;
        if (at - start < length && is_chance(bytes + start, at - start, start == 0 || at == length))
            memset(is_random + start, true, at - start);
        start = at + 1;
    }
}

bool *randomness_find(const char *bytes, size_t length)
{
    bool *is_random = memory_new(length + 1);
    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length && is_alphanumeric(bytes[end]))
            end++;
        if (end > start)
            memset(is_random + start, !is_ordinary(bytes + start, end - start), end - start);
        else
            is_random[end++] = !is_one_of(bytes[start], " \t\r\n-_./:@=,;?\"{}[]");
    }
    fill_gaps(bytes, length, is_random);
    return is_random;
}

bool randomness_is_phrase(const char *bytes, size_t length, const bool *is_random)
{
    for (size_t i = 0; i < length; i++)
        if (is_random[i] || is_one_of(bytes[i], "/=\"\n"))
            return false;
    return true;
}

bool randomness_joins_words(const char *bytes, size_t length)
{
    size_t words = 0;
    for (size_t i = 0; i < length; i++)
        words += is_alphanumeric(bytes[i]) && (i == 0 || !is_alphanumeric(bytes[i - 1]));
    return words > 1;
}
