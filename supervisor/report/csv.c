/* --csv: RFC 4180, with a row for each trial. */

#include <string.h>

#include "helper/base/quote.h"
#include "supervisor/report/formats.h"

/* Spreadsheets skip leading space, and some take the full-width signs for the plain ones. */
static bool could_be_formula(const char *text)
{
    static const char *const starts[] = {"=",      "+",      "-",      "@",      " ",
                                         "\t",     "\n",     "\u00A0", "\u3000", "\uFEFF",
                                         "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_after(text, starts[i]))
            return true;
    return false;
}

static void add_cell(struct buf *out, const char *text)
{
    AUTO_BUF inert = {0};
    quote_terminal(&inert, text, strlen(text));
    buf_add_text(out, could_be_formula(text) ? "\"'" : "\"");
    for (const char *at = buf_text(&inert); *at; at++)
        buf_add(out, (char[]){*at, *at}, *at == '"' ? 2 : 1);
    buf_add_byte(out, '"');
}

static void add_header(struct buf *out)
{
    buf_add_text(out, "id,digest,variant");
    for (size_t count = 0; count < COUNT_KINDS; count++)
        buf_format(out, ",%s", count_name(count));
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        buf_format(out, ",%s_n", built_in_figures[figure].key);
        for (size_t i = 0; i < STATISTIC_COUNT; i++)
            buf_format(out, ",%s_%s", built_in_figures[figure].key, statistic_names[i]);
    }
    buf_add_text(out, ",leaks\r\n");
}

static void add_row(struct buf *out, const struct tally *tally)
{
    AUTO_FREE char *leaks = tally_leaks(tally, false);
    add_cell(out, tally->id);
    buf_add_byte(out, ',');
    add_cell(out, tally->digest);
    buf_format(out, ",%u", tally->variant);
    for (size_t count = 0; count < COUNT_KINDS; count++)
        buf_format(out, ",%u", tally->counts[count]);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        struct summary summary = tally_summary(tally, figure);
        buf_format(out, ",%zu,", summary.count);
        for (size_t i = 0; i < STATISTIC_COUNT; i++) {
            if (summary.of[i] >= 0)
                buf_format(out, EXACT, summary.of[i]);
            if (i + 1 < STATISTIC_COUNT)
                buf_add_byte(out, ',');
        }
    }
    buf_add_byte(out, ',');
    add_cell(out, leaks);
    buf_add_text(out, "\r\n");
}

void format_csv(const struct report *report, struct page *page)
{
    add_header(&page->text);
    for (size_t i = 0; i < report->tally_count; i++) {
        add_row(&page->text, &report->tallies[i]);
        page_flush(page, false);
    }
}
