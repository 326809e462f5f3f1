#include "supervisor/report/words.h"

#include <stdio.h>
#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"

struct amount amount_of(enum metric metric, double figure)
{
    static const char *const times[] = {"ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    const char *const *unit = metric == METRIC_MEMORY ? sizes : times;
    struct amount amount = {"-"};
    for (; figure >= 999.5 && unit[1]; unit++)
        figure /= metric == METRIC_MEMORY ? 1024 : 1000;
    int decimals = figure == 0 || unit == sizes ? 0 : (figure < 99.95) + (figure < 9.995);
    if (figure >= 0)
        snprintf(amount.text, sizeof amount.text, "%.*f %s", decimals, figure, *unit);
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

char *tally_label(const struct tally *tally)
{
    return tally->variant ? text_format("%s (variant %u)", tally->id, tally->variant)
                          : text_copy(tally->id);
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
