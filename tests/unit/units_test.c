#include <criterion/criterion.h>

#include "helper/base/memory.h"
#include "helper/base/units.h"

struct reading {
    const char *text;
    int64_t value; /* -1 if it is refused */
};

static void check(bool (*parse)(const char *, int64_t *), const struct reading *readings,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = -1;
        cr_assert_eq(parse(readings[i].text, &value), readings[i].value >= 0, "%s",
                     readings[i].text);
        cr_assert_eq(value, readings[i].value, "%s", readings[i].text);
    }
}

Test(units, durations)
{
    const struct reading readings[] = {
        {"200ms", 200000},
        {"1.5s", 1500000},
        {"2m", 120000000},
        {"1h", 3600000000},
        {"3", 3000000},
        {".5", 500000},
        {"0", 0},
        {"0.0000001", 1},
        {"", -1},
        {"s", -1},
        {"-1", -1},
        {"1e3", -1},
        {"1 s", -1},
        {"1.", -1},
        {"inf", -1},
        {"99999999999999h", -1},
        {"1d", 86400000000},
    };
    check(parse_duration, readings, COUNT_OF(readings));
}

Test(units, sizes)
{
    const struct reading readings[] = {
        {"4096", 4096}, {"64K", 65536}, {"64k", 65536}, {"1.5M", 1572864},   {"2G", 2147483648},
        {"K", -1},      {"1X", -1},     {"0x10", -1},   {"9999999999T", -1},
    };
    check(parse_size, readings, COUNT_OF(readings));
}

Test(units, numbers_are_written_as_printf_does)
{
    const int64_t numbers[] = {0, 9, 10, -1, -10, 4194304, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        AUTO_FREE char *expected = text_format("%lld", (long long)numbers[i]);
        struct number_text written = number_text(numbers[i]);
        cr_assert_str_eq(written.text, expected);
    }
}
