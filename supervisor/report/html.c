/* --html: a report as one page. */

#include <string.h>

#include "supervisor/report/html_page.h"
#include "supervisor/report/plot.h"
#include "supervisor/report/series.h"

/* Widths in digits, with a cell's padding. ROOM is what 1,200 pixels leave beside the ids. */
#define ROOM 116
#define PADDING 2
#define TEXT_WIDTH 8 /* of a column that can wrap */
#define BUILT_IN_WIDTH 10
#define RANK_WIDTH 15
#define N_AND_OUTLIERS_WIDTH 13

#define MOST_PARAM_COLUMNS 4
#define MOST_PLOTTED_FIGURES 24
#define MOST_PLOTTED_PARAMS 8
#define MOST_STORIES 200

static const enum statistic shown[] = {STATISTIC_MEDIAN, STATISTIC_IQR, STATISTIC_MIN,
                                       STATISTIC_MAX};

/* Which columns the table of trials has. Parameters that have none still show in the ids. */
struct columns {
    size_t params;
    size_t counts[SHOWN_COUNTS];
    size_t count_count;
    size_t figures;
};

static size_t at_most(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

static void add_label(struct buf *out, const struct tally *tally)
{
    AUTO_FREE char *label = tally_label(tally);
    html_add_cell(out, label);
}

static void add_count(struct buf *out, const char *style, size_t count)
{
    buf_format(out, "<td class=%s>%zu", count ? style : "zero", count);
}

static void add_statistic(struct buf *out, size_t figure, const struct summary *summary,
                          enum statistic statistic)
{
    html_add_number(out, NULL, summary->of[statistic],
                    statistic_amount(figure, summary, statistic).text);
}

/* Of a column that holds any of a figure's statistics. */
static size_t figure_width(const struct report *report, size_t figure)
{
    size_t width = figure < BUILT_IN_FIGURES ? BUILT_IN_WIDTH : TEXT_WIDTH;
    for (size_t i = 0; figure >= BUILT_IN_FIGURES && i < report->tally_count; i++) {
        struct summary summary = tally_summary(&report->tallies[i], figure);
        for (size_t column = 0; summary.count > 0 && column < COUNT_OF(shown); column++) {
            size_t needed = strlen(amount_of(figure, summary.of[shown[column]]).text) + PADDING;
            width = needed > width ? needed : width;
        }
    }
    return width;
}

/* No column of counts is all zeros, and medians get the room that is left. */
static struct columns choose_columns(const struct report *report)
{
    struct columns columns = {.params =
                                  at_most(report->param_names.texts.count, MOST_PARAM_COLUMNS)};
    for (size_t i = 0; i < SHOWN_COUNTS; i++) {
        size_t count = shown_counts[i];
        if (report->totals[count] > 0 || count == COUNT_RESULTS || count == OUTCOME_PASSED)
            columns.counts[columns.count_count++] = count;
    }
    size_t width = columns.params * TEXT_WIDTH + RANK_WIDTH + BUILT_IN_WIDTH;
    for (size_t i = 0; i < columns.count_count; i++)
        width += strlen(count_name(columns.counts[i])) + 1;
    for (columns.figures = 1; columns.figures < figure_count(&report->figures); columns.figures++)
        if ((width += figure_width(report, columns.figures)) > ROOM)
            break;
    return columns;
}

static void add_trial(const struct report *report, const struct columns *columns,
                      const struct tally *tally, struct buf *out)
{
    add_label(out, tally);
    for (size_t i = 0; i < columns->params; i++) {
        const char *value = tally_param(tally, report->param_names.texts.items[i]);
        html_add_number(out, "name", param_number(value), value ? value : "-");
    }
    for (size_t i = 0; i < columns->count_count; i++)
        add_count(out, count_name(columns->counts[i]), tally->counts[columns->counts[i]]);
    if (tally->rank)
        buf_format(out, "<td%s>%u", tally->rank == 1 ? " class=passed" : "", tally->rank);
    else
        html_add_cell(out, NULL);
    html_add_number(out, NULL, tally->relative, ratio_amount(tally->relative).text);
    for (size_t figure = 0; figure < columns->figures; figure++) {
        struct summary summary = tally_summary(tally, figure);
        html_add_number(out, summary.outliers ? "outliers" : NULL, summary.of[STATISTIC_MEDIAN],
                        statistic_amount(figure, &summary, STATISTIC_MEDIAN).text);
    }
}

static void add_trials(const struct report *report, struct page *page)
{
    struct columns columns = choose_columns(report);
    AUTO_BUF header = {0};
    buf_add_text(&header, "<tr><th>id");
    for (size_t i = 0; i < columns.params; i++)
        html_add_heading(&header, report->param_names.texts.items[i], 1);
    for (size_t i = 0; i < columns.count_count; i++)
        buf_format(&header, "<th>%s", count_name(columns.counts[i]));
    buf_add_text(&header, "<th>rank<th>vs fastest");
    for (size_t figure = 0; figure < columns.figures; figure++)
        html_add_heading(&header, figure_title(&report->figures, figure), 1);
    buf_add_text(&page->text,
                 "<h2 id=trials>Trials</h2><p class=dim>Each figure is a median, with * if there "
                 "are outliers. Trials are ranked by wall time. Click a heading to sort.</p>\n");
    struct table table = {page, "numbers", header.data, report->tally_count, 0};
    for (size_t i = 0; i < report->tally_count; i++) {
        table_next_row(&table);
        add_trial(report, &columns, &report->tallies[i], &page->text);
    }
    table_end(&table);
}

static bool has_figures(const struct tally *tally, size_t first, size_t end)
{
    for (size_t i = 0; i < tally->counts[COUNT_RESULTS]; i++)
        for (size_t figure = first; figure < end; figure++)
            if (is_measured(sample_figure(&tally->samples[i], figure)))
                return true;
    return false;
}

/* One table, for the figures from `first` to before `end`. */
static void add_figures(const struct report *report, size_t first, size_t end, struct page *page)
{
    AUTO_BUF header = {0};
    buf_add_text(&header, "<tr><th>");
    for (size_t figure = first; figure < end; figure++)
        html_add_heading(&header, figure_title(&report->figures, figure), COUNT_OF(shown) + 2);
    buf_add_text(&header, "<tr><th>id");
    for (size_t figure = first; figure < end; figure++)
        buf_add_text(&header, "<th>n<th>median<th>IQR<th>min<th>max<th>outliers");
    struct table table = {page, "numbers figures", header.data, 0, 0};
    for (size_t i = 0; i < report->tally_count; i++)
        table.rows += has_figures(&report->tallies[i], first, end);
    for (size_t i = 0; i < report->tally_count; i++) {
        if (!has_figures(&report->tallies[i], first, end))
            continue;
        table_next_row(&table);
        add_label(&page->text, &report->tallies[i]);
        for (size_t figure = first; figure < end; figure++) {
            struct summary summary = tally_summary(&report->tallies[i], figure);
            buf_format(&page->text, "<td>%zu", summary.count);
            for (size_t column = 0; column < COUNT_OF(shown); column++)
                add_statistic(&page->text, figure, &summary, shown[column]);
            add_count(&page->text, "timeout", summary.outliers);
        }
    }
    if (table.rows > 0 || first == 0)
        table_end(&table);
}

/* A table holds two figures if they fit. */
static void add_all_figures(const struct report *report, struct page *page)
{
    size_t count = figure_count(&report->figures);
    buf_add_text(&page->text, "<h2 id=figures>Figures</h2><p class=dim>" FIGURES_COVER "</p>\n");
    for (size_t first = 0, end; first < count; first = end) {
        end = at_most(first + 2, count);
        size_t width = 0;
        for (size_t figure = first; figure < end; figure++)
            width += COUNT_OF(shown) * figure_width(report, figure) + N_AND_OUTLIERS_WIDTH;
        end = width > ROOM ? first + 1 : end;
        add_figures(report, first, end, page);
    }
}

static void add_plots(const struct report *report, struct page *page)
{
    const struct texts *params = &report->param_names.texts;
    size_t figures = at_most(figure_count(&report->figures), MOST_PLOTTED_FIGURES);
    buf_add_text(&page->text, "<h2 id=plots>Plots</h2>\n");
    if (figures < figure_count(&report->figures) || params->count > MOST_PLOTTED_PARAMS)
        buf_format(&page->text,
                   "<p class=dim>Only the first %d figures and %d parameters are plotted.</p>\n",
                   MOST_PLOTTED_FIGURES, MOST_PLOTTED_PARAMS);
    for (size_t i = 0; i < at_most(params->count, MOST_PLOTTED_PARAMS); i++)
        plot_against(report, params->items[i], figures, page);
    buf_add_text(&page->text, "<p class=dim>Below, " BOXES_EXPLAINED "</p>\n");
    for (size_t figure = 0; figure < figures; figure++) {
        plot_figure(report, figure, &page->text);
        page_flush(page, false);
    }
}

static void add_causes(const struct report *report, struct page *page)
{
    struct table table = {page, "", "<tr><th>id<th>results<th>first cause", 0, 0};
    buf_add_text(&page->text, "<h2 id=causes>Did not pass</h2>\n");
    for (size_t i = 0; i < report->tally_count; i++)
        table.rows += report->tallies[i].cause != NULL;
    for (size_t i = 0; i < report->tally_count; i++) {
        const struct tally *tally = &report->tallies[i];
        uint32_t results = tally->counts[COUNT_RESULTS];
        if (!tally->cause)
            continue;
        table_next_row(&table);
        add_label(&page->text, tally);
        buf_format(&page->text, "<td width='14%%'>%u of %u",
                   results - tally->counts[OUTCOME_PASSED], results);
        html_add_cause(&page->text, report, tally, table.added <= MOST_STORIES);
    }
    table_end(&table);
}

static void add_leaks(const struct report *report, struct page *page)
{
    struct table table = {page, "", "<tr><th>id<th>in<th>what", 0, 0};
    buf_add_text(&page->text, "<h2 id=leaks>Leaks</h2><p class=dim>What trials left behind, and "
                              "custody removed.</p>\n");
    for (size_t i = 0; i < report->tally_count; i++)
        table.rows += report->tallies[i].leak_count > 0;
    for (size_t i = 0; i < report->tally_count; i++) {
        const struct tally *tally = &report->tallies[i];
        if (tally->leak_count == 0)
            continue;
        AUTO_FREE char *who = tally_leakers(tally);
        AUTO_FREE char *what = tally_leaks(tally, true);
        table_next_row(&table);
        add_label(&page->text, tally);
        html_add_cell(&page->text, who);
        html_add_cell(&page->text, what);
    }
    table_end(&table);
}

static void add_top(const struct report *report, struct buf *out)
{
    html_begin(out, "custody report");
    buf_format(out,
               "<p class=dim>%zu trial%s from %zu source%s%s</p>\n"
               "<nav><a href=#trials>Trials</a> <a href=#causes>Did not pass</a> "
               "<a href=#leaks>Leaks</a> <a href=#plots>Plots</a> <a href=#figures>Figures</a> "
               "<a href=#sources>Sources</a></nav>\n<div class=tiles>",
               report->tally_count, plural(report->tally_count), report->source_count,
               plural(report->source_count),
               report->is_incomplete ? " · <b class=failed>incomplete</b>" : "");
    for (size_t column = 0; column < SHOWN_COUNTS; column++) {
        const char *name = count_name(shown_counts[column]);
        html_add_tile(out, name, report->totals[shown_counts[column]], name);
    }
    buf_add_text(out, "</div>\n");
    plot_outcomes(report, out);
    html_add_notes(out, report->notes, report->note_count);
}

void format_html(const struct report *report, struct page *page)
{
    add_top(report, &page->text);
    add_trials(report, page);
    add_causes(report, page);
    add_leaks(report, page);
    add_plots(report, page);
    add_all_figures(report, page);
    buf_add_text(&page->text, "<h2 id=sources>Sources</h2>\n");
    html_add_sources(page, report);
    html_end(&page->text);
}
