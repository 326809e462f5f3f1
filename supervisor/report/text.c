/* The report on a terminal. The id is each row's last column, where no width can upset the rest,
 * and the totals and notes come last, where they stay in sight. */

#include <stdio.h>
#include <string.h>

#include "supervisor/report/formats.h"

static void add_label(struct page *page, const struct tally *tally)
{
    AUTO_FREE char *label = tally_label(tally);
    buf_add_text(&page->text, "  ");
    add_inline(&page->text, label);
    page_flush(page, false);
}

static int column_width(const struct report *report, size_t count)
{
    int digits = snprintf(NULL, 0, "%zu", report->totals[count]);
    int letters = (int)strlen(count_name(count));
    return 2 + (digits > letters ? digits : letters);
}

static void add_outcomes(const struct report *report, struct page *page)
{
    int widths[SHOWN_COUNTS];
    buf_add_text(&page->text, "Outcomes\n");
    for (size_t column = 0; column < SHOWN_COUNTS; column++) {
        widths[column] = column_width(report, shown_counts[column]);
        buf_format(&page->text, "%*s", widths[column], count_name(shown_counts[column]));
    }
    buf_add_text(&page->text, "  id\n");
    for (size_t i = 0; i < report->tally_count; i++) {
        const struct tally *tally = &report->tallies[i];
        for (size_t column = 0; column < SHOWN_COUNTS; column++)
            buf_format(&page->text, "%*u", widths[column], tally->counts[shown_counts[column]]);
        add_label(page, tally);
        buf_add_byte(&page->text, '\n');
    }
}

static void add_figures(const struct report *report, size_t figure, struct page *page)
{
    buf_format(&page->text, "\n%s\n%9s %10s %10s %10s %10s  id\n", built_in_figures[figure].title,
               "n", "median", "IQR", "min", "max");
    for (size_t i = 0; i < report->tally_count; i++) {
        struct summary summary = tally_summary(&report->tallies[i], figure);
        buf_format(&page->text, "%9zu", summary.count);
        for (size_t statistic = 0; statistic <= STATISTIC_MAX; statistic++)
            buf_format(&page->text, " %10s", amount_of(figure, summary.of[statistic]).text);
        add_label(page, &report->tallies[i]);
        buf_add_byte(&page->text, '\n');
    }
}

static void add_remark(struct page *page, const struct tally *tally, const char *remark)
{
    add_label(page, tally);
    buf_add_text(&page->text, ": ");
    add_inline(&page->text, remark);
    buf_add_byte(&page->text, '\n');
}

static void add_causes(const struct report *report, struct page *page)
{
    if (report->totals[OUTCOME_PASSED] < report->totals[COUNT_RESULTS])
        buf_add_text(&page->text, "\nDid not pass, with the first cause\n");
    for (size_t i = 0; i < report->tally_count; i++)
        if (report->tallies[i].cause)
            add_remark(page, &report->tallies[i], report->tallies[i].cause);
}

static void add_leaks(const struct report *report, struct page *page)
{
    bool any = report->totals[COUNT_LEAKED] + report->totals[COUNT_LEAKED_RETRIES] > 0;
    buf_add_text(&page->text, any ? "\nLeaks, which custody removed\n" : "\nLeaks: none removed\n");
    for (size_t i = 0; i < report->tally_count; i++) {
        const struct tally *tally = &report->tallies[i];
        if (tally->leak_count == 0)
            continue;
        AUTO_FREE char *what = tally_leaks(tally, true);
        AUTO_FREE char *who = tally_leakers(tally);
        AUTO_FREE char *remark = text_format("%s left %s", who, what);
        add_remark(page, tally, remark);
    }
}

void format_text(const struct report *report, struct page *page)
{
    struct buf *out = &page->text;
    if (report->tally_count > 0) {
        add_outcomes(report, page);
        for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
            add_figures(report, figure, page);
        buf_add_text(out, "\n" FIGURES_COVER "\n");
        add_causes(report, page);
        add_leaks(report, page);
        buf_add_byte(out, '\n');
    }
    size_t results = report->totals[COUNT_RESULTS];
    buf_format(out, "%zu result%s of %zu trial%s", results, plural(results), report->tally_count,
               plural(report->tally_count));
    for (size_t column = 1; column < SHOWN_COUNTS; column++)
        buf_format(out, "%s %zu %s", column == 1 ? ":" : ",", report->totals[shown_counts[column]],
                   count_name(shown_counts[column]));
    buf_add_byte(out, '\n');
    for (size_t i = 0; i < report->note_count; i++) {
        buf_add_text(out, "Note: ");
        add_inline(out, report->notes[i].text);
        buf_add_byte(out, '\n');
    }
}
