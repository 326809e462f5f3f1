#include "supervisor/report/words.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"

#define LONGEST_SHOWN_COMMAND 100
#define ELLIPSIS "…"

/* Large numbers keep every digit before the point, since sizes and counts are exact. */
static struct amount metric_amount(double value)
{
    struct amount amount;
    bool is_large = fabs(value) >= 1e5 && fabs(value) < 1e15;
    snprintf(amount.text, sizeof amount.text, is_large ? "%.0f" : "%.6g", value);
    return amount;
}

struct amount amount_of(size_t figure, double value)
{
    static const char *const times[] = {"ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    const char *const *unit = figure == FIGURE_MEMORY ? sizes : times;
    struct amount amount = {"-"};
    if (!is_measured(value))
        return amount;
    if (figure >= BUILT_IN_FIGURES)
        return metric_amount(value);
    for (; value >= 999.5 && unit[1]; unit++)
        value /= figure == FIGURE_MEMORY ? 1024 : 1000;
    int decimals = value == 0 || unit == sizes ? 0 : (value < 99.95) + (value < 9.995);
    snprintf(amount.text, sizeof amount.text, "%.*f %s", decimals, value, *unit);
    return amount;
}

struct amount statistic_amount(size_t figure, const struct summary *summary, size_t statistic)
{
    struct amount plain = amount_of(figure, summary->of[statistic]);
    struct amount bound;
    snprintf(bound.text, sizeof bound.text, "≥%.28s", plain.text);
    bool is_bound = summary->is_lower_bound && statistic != STATISTIC_IQR;
    return is_bound && is_measured(summary->of[statistic]) ? bound : plain;
}

struct amount exact_amount(double value)
{
    struct amount amount = {""};
    /* Past this, 15 digits would change a whole number, or round up to what no double holds. */
    if (is_measured(value))
        snprintf(amount.text, sizeof amount.text, fabs(value) < 1e15 ? EXACT : "%.17g", value);
    return amount;
}

struct amount ratio_amount(double ratio)
{
    struct amount amount = {"-"};
    if (is_measured(ratio))
        snprintf(amount.text, sizeof amount.text, ratio < 1e15 ? "%.*fx" : "%.*ex",
                 (ratio < 99.95) + (ratio < 9.995), ratio);
    return amount;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void add_inline(struct buf *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n\t");
        quote_terminal(out, text, length);
        text += length;
        if (*text)
            buf_add_text(out, *text++ == '\n' ? "\\n" : "\\t");
    }
}

void add_markup(struct buf *out, const char *bytes, size_t length)
{
    static const char *const entities[] = {
        ['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;",
    };
    AUTO_BUF inert = {0};
    quote_terminal(&inert, bytes, length);
    for (size_t at = 0; at < inert.length;) {
        uint32_t character;
        at += utf8_decode_lossy(inert.data + at, inert.length - at, &character);
        bool is_not_xml = character == 0xFFFE || character == 0xFFFF;
        if (character < COUNT_OF(entities) && entities[character])
            buf_add_text(out, entities[character]);
        else
            utf8_encode(out, is_not_xml ? UTF8_REPLACEMENT : character);
    }
}

void add_inline_markup(struct buf *out, const char *text)
{
    AUTO_BUF line = {0};
    add_inline(&line, text);
    add_markup(out, buf_text(&line), line.length);
}

/* Whether the character at `at` could be taken for syntax. The harmless ones that ids are full of,
 * as in gzip_fast[level=1], stay bare so that the source reads well too. */
static bool is_markdown_syntax(const char *line, const char *at)
{
    size_t before = (size_t)(at - line);
    if (strchr("\\`*|~$#@", *at))
        return true;
    if (before == 0)
        return strchr("[(_:", *at) || (strchr("+-=", *at) && !isalnum((unsigned char)at[1]));
    if (*at == '_')
        return !isalnum((unsigned char)at[-1]) || !isalnum((unsigned char)at[1]);
    if (*at == ':')
        return at[-1] == ']' || at[1] != ' ';
    if (*at == '.' && before >= 3 && strncasecmp(at - 3, "www", 3) == 0)
        return true;
    if (*at == '.' || *at == ')')
        return (at[1] == ' ' || !at[1]) && strspn(line, "0123456789") == before;
    return *at == '(' && at[-1] == ']';
}

void add_markdown(struct buf *out, const char *text)
{
    AUTO_BUF inert = {0};
    add_inline(&inert, text);
    const char *line = buf_text(&inert);
    for (const char *at = line; *at; at++) {
        if (strchr("&<>", *at))
            add_markup(out, at, 1);
        else if (*at == ' ' && at == line)
            buf_add_text(out, "&#32;");
        else if (is_markdown_syntax(line, at))
            buf_add(out, (char[]){'\\', *at}, 2);
        else
            buf_add_byte(out, *at);
    }
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

char *shortened(const char *text, size_t limit)
{
    size_t length = strlen(text);
    if (length <= limit)
        return text_copy(text);
    size_t head = (limit - strlen(ELLIPSIS)) / 2;
    size_t tail = length - head;
    while (head > 0 && is_continuation(text[head]))
        head--;
    while (is_continuation(text[tail]))
        tail++;
    return text_format("%.*s" ELLIPSIS "%s", (int)head, text, text + tail);
}

char *tally_name(const struct tally *tally)
{
    if (tally->origin)
        return text_format("%s (%s)", tally->id, tally->origin);
    return tally->variant ? text_format("%s (variant %u)", tally->id, tally->variant)
                          : text_copy(tally->id);
}

char *tally_label(const struct tally *tally)
{
    if (tally->is_named || !*tally->command)
        return tally_name(tally);
    AUTO_FREE char *name = tally_name(tally);
    AUTO_FREE char *command = shortened(tally->command, LONGEST_SHOWN_COMMAND);
    return text_format("%s: %s", name, command);
}

char *tally_params(const struct tally *tally)
{
    struct buf text = {0};
    for (size_t i = 0; i < tally->param_count; i++)
        buf_format(&text, "%s%s=%s", i ? ", " : "", tally->params[i].name, tally->params[i].value);
    return buf_take(&text);
}

char *tally_leaks(const struct tally *tally, bool with_names)
{
    struct buf text = {0};
    for (size_t i = 0; i < tally->leak_count; i++) {
        const struct leak *leak = &tally->leaks[i];
        buf_format(&text, "%s%s: %lld", i ? ", " : "", leak->kind, (long long)leak->count);
        for (size_t name = 0; with_names && name < leak->names.count; name++)
            buf_format(&text, "%s%s%s", name ? ", " : " (", leak->names.items[name],
                       name + 1 == leak->names.count ? ")" : "");
    }
    return buf_take(&text);
}

char *tally_leakers(const struct tally *tally)
{
    const uint32_t *counts = tally->counts;
    struct buf text = {0};
    buf_format(&text, "%u of %u result%s", counts[COUNT_LEAKED], counts[COUNT_RESULTS],
               plural(counts[COUNT_RESULTS]));
    if (counts[COUNT_LEAKED_RETRIES])
        buf_format(&text, ", %u retried attempt%s", counts[COUNT_LEAKED_RETRIES],
                   plural(counts[COUNT_LEAKED_RETRIES]));
    return buf_take(&text);
}
