#include "helper/base/units.h"

#include <string.h>
#include <strings.h>

#include "helper/base/memory.h"
#include "helper/base/utf8.h"

struct unit {
    const char *suffix;
    int64_t factor;
};

bool parse_number(const char *text, int64_t least, int64_t most, int64_t *number)
{
    size_t length = strspn(text, ASCII_DIGITS);
    if (length == 0 || length > 18 || text[length])
        return false;
    int64_t value = 0;
    for (size_t i = 0; i < length; i++)
        value = value * 10 + (text[i] - '0');
    if (value < least || value > most)
        return false;
    *number = value;
    return true;
}

struct number_text number_text(int64_t number)
{
    struct number_text result = {"-"};
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    size_t end = number < 0 ? 2 : 1;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10)
        end++;
    do
        result.text[--end] = (char)('0' + magnitude % 10);
    while ((magnitude /= 10) > 0);
    return result;
}

static bool parse_scaled(const char *text, const struct unit *units, size_t count,
                         int (*compare)(const char *, const char *), int64_t *result)
{
    /* Small enough to add to the clock without overflow. */
    const double most = 1e18;
    size_t whole = strspn(text, ASCII_DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, ASCII_DIGITS) : 0;
    const char *suffix = text + whole + (fraction ? fraction + 1 : 0);
    for (size_t i = 0; i < count && suffix != text; i++) {
        if (compare(suffix, units[i].suffix) != 0)
            continue;
        double value = strtod(text, NULL) * (double)units[i].factor;
        if (value > most)
            return false;
        *result = value > 0 && value < 1 ? 1 : (int64_t)value;
        return true;
    }
    return false;
}

bool parse_duration(const char *text, usec_t *duration)
{
    static const struct unit units[] = {
        {"", SECOND},       {"ms", MILLISECOND},  {"s", SECOND},
        {"m", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND},
    };
    return parse_scaled(text, units, COUNT_OF(units), strcmp, duration);
}

bool parse_size(const char *text, int64_t *size)
{
    static const struct unit units[] = {
        {"", 1}, {"K", 1LL << 10}, {"M", 1LL << 20}, {"G", 1LL << 30}, {"T", 1LL << 40},
    };
    return parse_scaled(text, units, COUNT_OF(units), strcasecmp, size);
}
