/* The report on a terminal. The id is each row's last column, where no width can upset the rest,
 * and the totals and notes come last, where they stay in sight. */

#include <stdio.h>
#include <string.h>

#include "supervisor/report/formats.h"
#include "supervisor/report/last_output.h"

#define AMOUNT_WIDTH 10
#define METRIC_WIDTH 12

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

static void add_amount(struct buf *out, struct amount amount, int width)
{
    /* "≥" takes one column. */
    int extra = text_after(amount.text, "≥") ? (int)strlen("≥") - 1 : 0;
    buf_format(out, " %*s", width + extra, amount.text);
}

/* A metric's table has only the trials that gave it. */
static void add_figures(const struct report *report, size_t figure, struct page *page)
{
    bool is_metric = figure >= BUILT_IN_FIGURES;
    int width = is_metric ? METRIC_WIDTH : AMOUNT_WIDTH;
    buf_add_text(&page->text, is_metric ? "\nMetric " : "\n");
    add_inline(&page->text, figure_title(&report->figures, figure));
    buf_format(&page->text, "\n%9s %*s %*s %*s %*s  id\n", "n", width, "median", width, "IQR",
               width, "min", width, "max");
    for (size_t i = 0; i < report->tally_count; i++) {
        struct summary summary = tally_summary(&report->tallies[i], figure);
        if (is_metric && summary.count == 0)
            continue;
        buf_format(&page->text, "%9zu", summary.count);
        for (size_t statistic = 0; statistic <= STATISTIC_MAX; statistic++)
            add_amount(&page->text, statistic_amount(figure, &summary, statistic), width);
        add_label(page, &report->tallies[i]);
        buf_add_byte(&page->text, '\n');
    }
}

static void add_ranking(const struct report *report, struct page *page)
{
    buf_format(&page->text, "\nRanking by median wall time, against the fastest\n%9s %*s %*s  id\n",
               "rank", AMOUNT_WIDTH, "median", AMOUNT_WIDTH, "relative");
    for (size_t i = 0; i < report->ranked_count; i++) {
        const struct tally *tally = &report->tallies[report->ranking[i]];
        struct summary wall = tally_summary(tally, FIGURE_WALL);
        buf_format(&page->text, "%9u", tally->rank);
        add_amount(&page->text, amount_of(FIGURE_WALL, wall.of[STATISTIC_MEDIAN]), AMOUNT_WIDTH);
        add_amount(&page->text, ratio_amount(tally->relative), AMOUNT_WIDTH);
        add_label(page, tally);
        buf_add_byte(&page->text, '\n');
    }
}

/* Returns whether there were any. */
static bool add_remarks(const struct report *report, const struct remarks *remarks,
                        struct page *page)
{
    bool any = false;
    for (size_t i = 0; i < report->tally_count; i++) {
        AUTO_FREE char *remark = remarks->of(report, &report->tallies[i]);
        if (!remark)
            continue;
        if (!any)
            buf_format(&page->text, "\n%s\n", remarks->title);
        any = true;
        add_label(page, &report->tallies[i]);
        /* After a command, a colon would read as a part of it. */
        buf_add_text(&page->text, report->tallies[i].is_named ? ": " : "\n    ");
        add_inline(&page->text, remark);
        buf_add_byte(&page->text, '\n');
        if (remarks == &cause_remarks)
            buf_add_text(&page->text, last_output(report, &report->tallies[i]));
    }
    return any;
}

void format_text(const struct report *report, struct page *page)
{
    struct buf *out = &page->text;
    if (report->tally_count > 0) {
        add_outcomes(report, page);
        for (size_t figure = 0; figure < figure_count(&report->figures); figure++)
            add_figures(report, figure, page);
        if (report->ranked_count > 1)
            add_ranking(report, page);
        buf_add_text(out, "\n" FIGURES_COVER "\n");
        add_remarks(report, &outlier_remarks, page);
        add_remarks(report, &cause_remarks, page);
        if (!add_remarks(report, &leak_remarks, page))
            buf_add_text(out, "\nLeaks: none removed\n");
        buf_add_byte(out, '\n');
    }
    report_add_totals(report, out);
    buf_add_byte(out, '\n');
    for (size_t i = 0; i < report->note_count; i++) {
        buf_add_text(out, "Note: ");
        add_inline(out, report->notes[i].text);
        buf_add_byte(out, '\n');
    }
}
