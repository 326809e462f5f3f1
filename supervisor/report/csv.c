/* --csv: RFC 4180, with a row for each trial. Programs may count on the places of the columns, so
 * new ones go after the old, and those that depend on the results go last. */

#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"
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

/* A negative number is no formula, and a spreadsheet should be able to plot against it. */
static void add_param(struct buf *out, const char *value)
{
    AUTO_JSON *number = NULL;
    if (value[0] == '-' && !strpbrk(value, " \t\r\n"))
        json_parse(value, strlen(value), &number, NULL);
    if (number)
        buf_add_text(out, value);
    else
        add_cell(out, value);
}

static void add_heading(struct buf *out, const char *prefix, const char *name, const char *part)
{
    AUTO_FREE char *heading = TEXT_JOIN(prefix, name, *part ? "_" : "", part);
    buf_add_byte(out, ',');
    if (heading[strspn(heading, ASCII_ALPHANUMERIC "_")])
        add_cell(out, heading);
    else
        buf_add_text(out, heading);
}

static void add_summary_headings(struct buf *out, const char *prefix, const char *name)
{
    add_heading(out, prefix, name, "n");
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        add_heading(out, prefix, name, statistic_names[i]);
}

static void add_header(const struct report *report, struct buf *out)
{
    const struct figures *figures = &report->figures;
    buf_add_text(out, "id,digest,variant");
    for (size_t count = 0; count < COUNT_KINDS; count++)
        buf_format(out, ",%s", count_name(count));
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        add_summary_headings(out, "", figure_key(figures, figure));
    buf_add_text(out, ",leaks,source,command,rank,relative");
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        add_heading(out, "", figure_key(figures, figure), "outliers");
    add_heading(out, "", figure_key(figures, FIGURE_MEMORY), "lower_bound");
    for (size_t i = 0; i < report->param_names.texts.count; i++)
        add_heading(out, "param_", report->param_names.texts.items[i], "");
    for (size_t figure = BUILT_IN_FIGURES; figure < figure_count(figures); figure++) {
        add_summary_headings(out, "metric_", figure_key(figures, figure));
        add_heading(out, "metric_", figure_key(figures, figure), "outliers");
    }
    buf_add_text(out, "\r\n");
}

static void add_summary(struct buf *out, const struct summary *summary)
{
    buf_format(out, ",%zu", summary->count);
    for (size_t i = 0; i < STATISTIC_COUNT; i++) {
        buf_add_byte(out, ',');
        buf_add_text(out, exact_amount(summary->of[i]).text);
    }
}

static void add_params_and_metrics(const struct report *report, const struct tally *tally,
                                   struct buf *out)
{
    for (size_t i = 0; i < report->param_names.texts.count; i++) {
        const char *value = tally_param(tally, report->param_names.texts.items[i]);
        buf_add_byte(out, ',');
        if (value)
            add_param(out, value);
    }
    for (size_t figure = BUILT_IN_FIGURES; figure < figure_count(&report->figures); figure++) {
        struct summary summary = tally_summary(tally, figure);
        add_summary(out, &summary);
        buf_format(out, ",%zu", summary.outliers);
    }
}

static void add_row(const struct report *report, const struct tally *tally, struct buf *out)
{
    AUTO_FREE char *leaks = tally_leaks(tally, false);
    const char *const texts[] = {leaks, report->sources[tally->source].path, tally->command};
    struct summary summaries[BUILT_IN_FIGURES];
    add_cell(out, tally->id);
    buf_add_byte(out, ',');
    add_cell(out, tally->digest);
    buf_format(out, ",%u", tally->variant);
    for (size_t count = 0; count < COUNT_KINDS; count++)
        buf_format(out, ",%u", tally->counts[count]);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        summaries[figure] = tally_summary(tally, figure);
        add_summary(out, &summaries[figure]);
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buf_add_byte(out, ',');
        add_cell(out, texts[i]);
    }
    buf_format(out, ",%s,%s", exact_amount(tally->rank ? tally->rank : UNMEASURED).text,
               exact_amount(tally->relative).text);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        buf_format(out, ",%zu", summaries[figure].outliers);
    buf_add_text(out, summaries[FIGURE_MEMORY].is_lower_bound ? ",true" : ",false");
    add_params_and_metrics(report, tally, out);
    buf_add_text(out, "\r\n");
}

void format_csv(const struct report *report, struct page *page)
{
    add_header(report, &page->text);
    for (size_t i = 0; i < report->tally_count; i++) {
        add_row(report, &report->tallies[i], &page->text);
        page_flush(page, false);
    }
}
