#include "supervisor/batch/params.h"

#include <errno.h>
#include <string.h>

#include "helper/base/utf8.h"

#define MAX_DIGITS 18
#define MAX_NAME 64

/* One value, or a range of numbers. */
struct span {
    uint64_t start; /* how many values come before it */
    char *text;     /* NULL for a range */
    int64_t first;  /* this and `step` are in units of the last decimal place */
    int64_t step;
    int width; /* of the whole part, if it is padded with zeros */
    int decimals;
};

struct param {
    char *name;
    bool is_from_line;
    struct span *spans;
    size_t span_count;
    uint64_t count; /* of values; 0 if the line has turned it off */
};

struct decimal {
    int64_t units;
    int digits; /* before the point */
    int decimals;
    bool is_padded;
};

static uint32_t capped(uint64_t count)
{
    return count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

static void add_span(struct param *param, struct span span, uint64_t count)
{
    span.start = param->count;
    param->spans = memory_grow(param->spans, param->span_count, sizeof span);
    param->spans[param->span_count++] = span;
    param->count += capped(count);
}

static void add_value(struct param *param, const char *value)
{
    add_span(param, (struct span){.text = text_copy(value)}, 1);
}

static void drop_values(struct param *param)
{
    for (size_t i = 0; i < param->span_count; i++)
        free(param->spans[i].text);
    free(param->spans);
    param->spans = NULL;
    param->span_count = 0;
    param->count = 0;
}

void params_free(struct params *params)
{
    for (size_t i = 0; i < params->count; i++) {
        drop_values(&params->items[i]);
        free(params->items[i].name);
    }
    free(params->items);
    *params = (struct params){0};
}

/* Returns what follows the number; or NULL if `text` is NULL or does not begin with one. */
static const char *read_decimal(const char *text, struct decimal *number)
{
    const char *whole = text && *text == '-' ? text + 1 : text;
    int digits = whole ? (int)strspn(whole, ASCII_DIGITS) : 0;
    if (digits == 0)
        return NULL;
    int decimals = whole[digits] == '.' ? (int)strspn(whole + digits + 1, ASCII_DIGITS) : 0;
    const char *end = whole + digits + (decimals ? decimals + 1 : 0);
    *number = (struct decimal){0, digits, decimals, digits > 1 && *whole == '0'};
    for (const char *at = whole; at < end && digits + decimals <= MAX_DIGITS; at++)
        if (*at != '.')
            number->units = number->units * 10 + (whole == text ? *at - '0' : '0' - *at);
    return end;
}

static int64_t power_of_ten(int exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* Not ../data, v1..v2 or 12ab..34cd. */
static bool looks_like_range(const char *item)
{
    const char *rest = read_decimal(item, &(struct decimal){0});
    return rest && text_after(rest, "..") && !rest[strspn(rest, ASCII_DIGITS ".:-")];
}

/* FIRST..LAST, and then ..STEP or :STEP if the step is not 1. */
static int add_range(struct param *param, const char *item, struct error *error)
{
    struct decimal parts[3] = {[2] = {.units = 1}};
    const char *rest = read_decimal(text_after(read_decimal(item, &parts[0]), ".."), &parts[1]);
    bool has_step = rest && *rest;
    if (has_step)
        rest = read_decimal(*rest == ':' ? rest + 1 : text_after(rest, ".."), &parts[2]);
    struct span span = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].decimals > span.decimals)
            span.decimals = parts[i].decimals;
    if (!rest || *rest || (span.decimals > 0 && !has_step))
        return error_set(error, EINVAL, "a range is written like 1..9, 0..100..25 or 0..1..0.25");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].digits + span.decimals > MAX_DIGITS)
            return error_set(error, ERANGE, "a number in a range can have at most %d digits",
                             MAX_DIGITS);
        parts[i].units *= power_of_ten(span.decimals - parts[i].decimals);
        if (i < 2 && parts[i].is_padded && parts[i].digits > span.width)
            span.width = parts[i].digits;
    }
    int64_t distance = parts[1].units - parts[0].units;
    if (parts[2].units == 0)
        return error_set(error, EINVAL, "the step of a range cannot be 0");
    span.first = parts[0].units;
    span.step = distance < 0 ? -llabs(parts[2].units) : llabs(parts[2].units);
    add_span(param, span, (uint64_t)(distance / span.step) + 1);
    return 0;
}

/* Values and ranges between commas. A backslash escapes a comma or another backslash. */
static int add_list(struct param *param, const char *list, struct error *error)
{
    AUTO_BUF item = {0};
    for (const char *at = list; *list; at++) {
        if (*at && *at != ',') {
            at += *at == '\\' && (at[1] == ',' || at[1] == '\\');
            buf_add_byte(&item, *at);
            continue;
        }
        if (!looks_like_range(buf_text(&item)))
            add_value(param, buf_text(&item));
        else if (add_range(param, item.data, error) < 0)
            return -EINVAL;
        buf_consume(&item, item.length);
        if (!*at)
            break;
    }
    return 0;
}

static const char *scalar_text(const struct json *value)
{
    if (json_is(value, JSON_TRUE) || json_is(value, JSON_FALSE))
        return json_is(value, JSON_TRUE) ? "true" : "false";
    return json_is(value, JSON_NUMBER) ? value->text : json_text(value);
}

static int add_values(struct param *param, const struct json *values, struct error *error)
{
    if (json_text(values))
        return add_list(param, values->text, error);
    bool is_array = json_is(values, JSON_ARRAY);
    for (const struct json *item = is_array ? values->first : values; item;
         item = is_array ? item->next : NULL) {
        if (!scalar_text(item))
            return error_set(error, EINVAL,
                             "a value must be a string with no NUL, a number or a boolean");
        add_value(param, scalar_text(item));
    }
    return 0;
}

static int check_name(const char *name, struct error *error)
{
    if (!name || !*name || strchr(ASCII_DIGITS, *name) || strlen(name) > MAX_NAME ||
        name[strspn(name, ASCII_ALPHANUMERIC "_")])
        return error_set(error, EINVAL,
                         "\"%s\" cannot be a parameter's name, which is a variable's too: use up "
                         "to %d letters, digits and _, and begin with no digit",
                         name ? name : "", MAX_NAME);
    if (text_after(name, "CUSTODY_") || text_equal(name, "TMPDIR"))
        return error_set(error, EINVAL,
                         "\"%s\" cannot be a parameter's name, since custody uses that variable",
                         name);
    return 0;
}

/* Null for `values` turns the parameter off. */
static int define(struct params *params, const char *name, const struct json *values,
                  bool is_from_line, struct error *error)
{
    if (check_name(name, error) < 0)
        return -EINVAL;
    size_t at = 0;
    while (at < params->count && !text_equal(params->items[at].name, name))
        at++;
    if (at == PARAMS_MAX)
        return error_set(error, E2BIG, "a trial can have at most %d parameters", PARAMS_MAX);
    if (at == params->count) {
        params->items = memory_grow(params->items, params->count, sizeof *params->items);
        params->items[params->count++] = (struct param){.name = text_copy(name)};
    } else if (params->items[at].is_from_line == is_from_line) {
        return error_set(error, EINVAL,
                         "the parameter %s is given twice (give all its values at once, as in "
                         "%s=a,b)",
                         name, name);
    }
    struct param *param = &params->items[at];
    drop_values(param);
    param->is_from_line = is_from_line;
    if (json_is(values, JSON_NULL))
        return 0;
    if (add_values(param, values, error) < 0)
        return error_set(error, EINVAL, "the parameter %s: %s", name, error->text);
    return param->count ? 0 : error_set(error, EINVAL, "the parameter %s has no values", name);
}

static int define_from_text(struct params *params, const char *text, bool is_from_line,
                            struct error *error)
{
    const char *equals = text ? strchr(text, '=') : NULL;
    if (!equals)
        return error_set(error, EINVAL, "%s",
                         is_from_line
                             ? "\"params\" must map names to values, as in {\"level\": [1, 9]}"
                             : "--param needs NAME=VALUES, such as level=1..9 or tool=gzip,xz");
    AUTO_FREE char *name = text_copy_bytes(text, (size_t)(equals - text));
    struct json list = {JSON_STRING, .text = equals + 1, .length = strlen(equals + 1)};
    return define(params, name, &list, is_from_line, error);
}

static int read_member(struct params *params, const struct json *member, struct error *error)
{
    if (json_is(member, JSON_NULL) || json_is(member, JSON_FALSE)) {
        params_free(params);
        return 0;
    }
    if (!json_is(member, JSON_OBJECT) && !json_is(member, JSON_ARRAY))
        return define_from_text(params, json_text(member), true, error);
    int result = 0;
    for (const struct json *item = member->first; item && result == 0; item = item->next)
        result = item->key ? define(params, json_key(item), item, true, error)
                           : define_from_text(params, json_text(item), true, error);
    return result;
}

bool params_is_key(const char *name)
{
    return text_equal(name, "params") || text_equal(name, "param");
}

int params_read(struct params *params, const struct texts *given, const struct json *line,
                struct error *error)
{
    for (size_t i = 0; i < given->count; i++)
        if (define_from_text(params, given->items[i], false, error) < 0)
            return -EINVAL;
    for (const struct json *member = json_first(line); member; member = member->next)
        if (params_is_key(json_key(member)) && read_member(params, member, error) < 0)
            return -EINVAL;
    return 0;
}

/* Of the parameters from that one on. */
static uint32_t combinations_from(const struct params *params, size_t first)
{
    uint32_t product = 1;
    for (size_t i = first; i < params->count; i++)
        if (params->items[i].count > 0)
            product = capped((uint64_t)product * capped(params->items[i].count));
    return product;
}

uint32_t params_combinations(const struct params *params)
{
    return combinations_from(params, 0);
}

static const struct span *span_of(const struct param *param, uint64_t index)
{
    size_t low = 0;
    for (size_t high = param->span_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (param->spans[middle].start <= index)
            low = middle;
        else
            high = middle;
    }
    return &param->spans[low];
}

static char *setting_at(const struct param *param, uint64_t index)
{
    const struct span *span = span_of(param, index);
    if (span->text)
        return TEXT_JOIN(param->name, "=", span->text);
    long long units = span->first + span->step * (int64_t)(index - span->start);
    long long one = power_of_ten(span->decimals);
    AUTO_BUF setting = {0};
    buf_format(&setting, "%s=%s%0*lld", param->name, units < 0 ? "-" : "", span->width,
               llabs(units) / one);
    if (span->decimals > 0)
        buf_format(&setting, ".%0*lld", span->decimals, llabs(units) % one);
    return buf_take(&setting);
}

void params_choose(const struct params *params, uint32_t combination, struct texts *values)
{
    for (size_t i = 0; i < params->count; i++) {
        const struct param *param = &params->items[i];
        uint32_t turns = combination / combinations_from(params, i + 1);
        if (param->count > 0)
            texts_adopt(values, setting_at(param, turns % param->count));
    }
}
