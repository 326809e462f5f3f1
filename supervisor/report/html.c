/* --html: one page with no script, that fetches nothing. */

#include <string.h>

#include "supervisor/report/formats.h"
#include "supervisor/report/plot.h"

/* A browser lays out only the rows that are unfolded. */
#define FIRST_ROWS 20
#define ROWS_IN_A_FOLD 500
#define MOST_STORIES 200

extern const char report_style[];
extern const char report_style_end[];

struct table {
    const char *style;
    const char *header;
    bool (*has)(const void *item);
    void (*add_cells)(const struct report *report, const void *item, size_t row, struct buf *out);
};

static void add_cell(struct buf *out, const char *text)
{
    buf_add_text(out, "<td>");
    add_inline_markup(out, text ? text : "-");
}

static void add_label(struct buf *out, const struct tally *tally)
{
    AUTO_FREE char *label = tally_label(tally);
    add_cell(out, label);
}

/* The table of trials is wide, so it has no column that would be all zeros. */
static bool has_column(const struct report *report, size_t count)
{
    return report->totals[count] > 0 || count == COUNT_RESULTS || count == OUTCOME_PASSED;
}

static void add_range(size_t figure, const struct summary *summary, struct buf *out)
{
    struct amount min = amount_of(figure, summary->of[STATISTIC_MIN]);
    struct amount max = amount_of(figure, summary->of[STATISTIC_MAX]);
    char *unit = strchr(min.text, ' ');
    if (unit && text_equal(unit, strchr(max.text, ' ')))
        *unit = '\0';
    if (summary->count > 1)
        buf_format(out, "<td>%s–%s", min.text, max.text);
    else
        buf_add_text(out, "<td>-");
}

static void add_numbers(const struct report *report, const void *item, size_t row, struct buf *out)
{
    (void)row;
    const struct tally *tally = item;
    add_label(out, tally);
    for (size_t column = 0; column < SHOWN_COUNTS; column++) {
        size_t count = shown_counts[column];
        if (has_column(report, count))
            buf_format(out, "<td class=%s>%u", tally->counts[count] ? count_name(count) : "zero",
                       tally->counts[count]);
    }
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        struct summary summary = tally_summary(tally, figure);
        buf_format(out, "<td title='n = %zu'>%s<td>%s", summary.count,
                   amount_of(figure, summary.of[STATISTIC_MEDIAN]).text,
                   amount_of(figure, summary.of[STATISTIC_IQR]).text);
        add_range(figure, &summary, out);
    }
}

static bool has_cause(const void *tally)
{
    return ((const struct tally *)tally)->cause;
}

static void add_cause(const struct report *report, const void *item, size_t row, struct buf *out)
{
    const struct tally *tally = item;
    const struct sample *sample = tally->samples;
    uint32_t results = tally->counts[COUNT_RESULTS];
    while (sample->outcome == OUTCOME_PASSED)
        sample++;
    add_label(out, tally);
    buf_format(out, "<td width='14%%'>%u of %u<td class=%s>%s",
               results - tally->counts[OUTCOME_PASSED], results, outcome_names[sample->outcome],
               row < MOST_STORIES ? "<details><summary>" : "");
    add_inline_markup(out, tally->cause);
    if (row >= MOST_STORIES)
        return;
    AUTO_BUF facts = {0};
    report_add_facts(report, sample, &facts);
    buf_add_text(out, "</summary><pre class=dim>");
    add_markup(out, buf_text(&facts), facts.length);
    buf_add_text(out, "</pre></details>");
}

static bool has_leaks(const void *tally)
{
    return ((const struct tally *)tally)->leak_count > 0;
}

static void add_leaks(const struct report *report, const void *tally, size_t row, struct buf *out)
{
    (void)report;
    (void)row;
    AUTO_FREE char *who = tally_leakers(tally);
    AUTO_FREE char *what = tally_leaks(tally, true);
    add_label(out, tally);
    add_cell(out, who);
    add_cell(out, what);
}

static void add_source(const struct report *report, const void *item, size_t row, struct buf *out)
{
    static const char *const keys[] = {"host", "cpu_model", "usable_cpus", "system", "kernel"};
    (void)report;
    (void)row;
    const struct source *source = item;
    add_cell(out, source->path);
    add_cell(out, json_text(json_get(source->batch, "shard")));
    buf_format(out, "<td>%zu", source->results);
    if (source->id)
        buf_format(out, " of %lld", (long long)source->planned);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct json *value = json_get(source->machine, keys[i]);
        add_cell(out, value ? value->text : NULL);
    }
}

/* Ends the part of a table that is open, if any, and begins the one that starts at `row`. */
static void begin_part(const struct table *table, size_t row, size_t rows, struct buf *out)
{
    size_t end = (row / ROWS_IN_A_FOLD + 1) * ROWS_IN_A_FOLD;
    if (row > 0)
        buf_format(out, "</table></div>%s\n", row > FIRST_ROWS ? "</details>" : "");
    if (row == FIRST_ROWS)
        buf_format(out, "<details class=more><summary>%zu more</summary>", rows - row);
    if (row > 0)
        buf_format(out, "<details class=fold%s><summary>%zu to %zu</summary>",
                   rows <= ROWS_IN_A_FOLD ? " open" : "", row + 1, end < rows ? end : rows);
    buf_format(out, "<div class=table><table class='%s'>%s\n", table->style, table->header);
}

static void add_table(const struct report *report, const struct table *table, const void *items,
                      size_t count, size_t size, struct page *page)
{
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += !table->has || table->has((const char *)items + i * size);
    for (size_t i = 0, row = 0; i < count; i++) {
        const void *item = (const char *)items + i * size;
        if (table->has && !table->has(item))
            continue;
        if (row % ROWS_IN_A_FOLD == 0 || row == FIRST_ROWS)
            begin_part(table, row, rows, &page->text);
        buf_add_text(&page->text, "<tr>");
        table->add_cells(report, item, row++, &page->text);
        buf_add_byte(&page->text, '\n');
        page_flush(page, false);
    }
    buf_add_text(&page->text, rows == 0 ? "<p class=dim>None.</p>\n" : "</table></div>\n");
    buf_add_text(&page->text, rows > FIRST_ROWS ? "</details></details>\n" : "");
}

static void add_tallies(const struct report *report, struct table table, struct page *page)
{
    add_table(report, &table, report->tallies, report->tally_count, sizeof(struct tally), page);
}

static void add_trials(const struct report *report, struct page *page)
{
    AUTO_BUF header = {0};
    size_t columns = 1;
    for (size_t column = 0; column < SHOWN_COUNTS; column++)
        columns += has_column(report, shown_counts[column]);
    buf_format(&header, "<tr><th colspan=%zu>", columns);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        buf_format(&header, "<th colspan=3>%s", built_in_figures[figure].title);
    buf_add_text(&header, "<tr><th>id");
    for (size_t column = 0; column < SHOWN_COUNTS; column++)
        if (has_column(report, shown_counts[column]))
            buf_format(&header, "<th>%s", count_name(shown_counts[column]));
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        buf_add_text(&header, "<th>median<th>IQR<th>range");
    buf_add_text(&page->text, "<h2 id=trials>Trials</h2><p class=dim>" FIGURES_COVER "</p>\n");
    add_tallies(report, (struct table){"numbers", header.data, NULL, add_numbers}, page);
}

static void add_top(const struct report *report, struct buf *out)
{
    buf_add_text(out, "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
                      "<meta http-equiv=Content-Security-Policy"
                      " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                      "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
                      "<title>custody report</title>\n<style>\n");
    buf_add(out, report_style, (size_t)(report_style_end - report_style));
    buf_format(out,
               "</style>\n<h1>custody report</h1><p class=dim>%zu trial%s from %zu source%s%s</p>\n"
               "<nav><a href=#trials>Trials</a> <a href=#plots>Plots</a> "
               "<a href=#causes>Did not pass</a> <a href=#leaks>Leaks</a> "
               "<a href=#sources>Sources</a></nav>\n<div class=tiles>",
               report->tally_count, plural(report->tally_count), report->source_count,
               plural(report->source_count),
               report->is_incomplete ? " · <b class=failed>incomplete</b>" : "");
    for (size_t column = 0; column < SHOWN_COUNTS; column++) {
        const char *name = count_name(shown_counts[column]);
        size_t total = report->totals[shown_counts[column]];
        buf_format(out, "<div><b class=%s>%zu</b>%s</div>", total ? name : "zero", total, name);
    }
    buf_add_text(out, "</div>\n");
    plot_outcomes(report, out);
    for (size_t i = 0; i < report->note_count; i++) {
        buf_add_text(out, i == 0 ? "<ul class=notes><li>" : "<li>");
        add_inline_markup(out, report->notes[i].text);
        buf_add_text(out, i + 1 == report->note_count ? "</ul>\n" : "\n");
    }
}

void format_html(const struct report *report, struct page *page)
{
    static const struct table causes = {"", "<tr><th>id<th>results<th>first cause", has_cause,
                                        add_cause};
    static const struct table leaks = {"", "<tr><th>id<th>in<th>what", has_leaks, add_leaks};
    static const struct table sources = {
        "", "<tr><th>path<th>shard<th>results<th>host<th>processor<th>CPUs<th>system<th>kernel",
        NULL, add_source};
    struct buf *out = &page->text;
    add_top(report, out);
    add_trials(report, page);
    buf_add_text(out, "<h2 id=plots>Plots</h2><p class=dim>The upright stroke is the median, the "
                      "box the middle half, the line the range, and a dot one result.</p>\n");
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        plot_figure(report, figure, out);
    buf_add_text(out, "<h2 id=causes>Did not pass</h2>\n");
    add_tallies(report, causes, page);
    buf_add_text(out, "<h2 id=leaks>Leaks</h2><p class=dim>What trials left behind, and custody "
                      "removed.</p>\n");
    add_tallies(report, leaks, page);
    buf_add_text(out, "<h2 id=sources>Sources</h2>\n");
    add_table(report, &sources, report->sources, report->source_count, sizeof(struct source), page);
    buf_add_text(out, "</html>\n");
}
