/* --html: a comparison as one page, with old beside new. */

#include "supervisor/compare/formats.h"
#include "supervisor/report/html_page.h"
#include "supervisor/report/plot.h"

#define MOST_STORIES 200
#define MOST_DRAWN_INTERVALS 1000
#define MOST_BOXED_PAIRS 30
#define MOST_PLOTTED_FIGURES 24

/* The ratio at the right edge of an interval's drawing lies between these. */
#define NARROWEST_RATIO 1.1
#define WIDEST_RATIO 4.0

static const char *const side_names[SIDE_COUNT] = {"old", "new"};

struct row {
    const struct pair *pair;
    struct change change;
};

/* Whether more or less of a trial's own metric is better, only its author knows. */
static const char *verdict_style(size_t figure, enum verdict verdict)
{
    if (verdict != VERDICT_LOWER && verdict != VERDICT_HIGHER)
        return "zero";
    if (figure >= BUILT_IN_FIGURES)
        return "changed";
    return verdict == VERDICT_LOWER ? "passed" : "failed";
}

/* A long table is folded, so what changed comes first. */
static int changes_first(const void *left, const void *right)
{
    static const int order[VERDICT_COUNT] = {
        [VERDICT_HIGHER] = 0, [VERDICT_LOWER] = 1, [VERDICT_UNCLEAR] = 2, [VERDICT_TOO_FEW] = 2};
    const struct row *a = left;
    const struct row *b = right;
    if (a->pair->is_regression != b->pair->is_regression)
        return a->pair->is_regression ? -1 : 1;
    int by_verdict = order[a->change.verdict] - order[b->change.verdict];
    return by_verdict ? by_verdict : (a->pair > b->pair) - (a->pair < b->pair);
}

static struct scale ratio_scale(const struct row *rows, size_t count)
{
    double edge = NARROWEST_RATIO;
    for (const struct row *row = rows; row < rows + count; row++) {
        double ends[] = {row->change.estimate, row->change.low, row->change.high};
        for (size_t i = 0; row->change.is_ratio && i < COUNT_OF(ends); i++) {
            double distance = ends[i] > 0 && ends[i] < 1 ? 1 / ends[i] : ends[i];
            edge = distance > edge ? distance : edge;
        }
    }
    edge = edge < WIDEST_RATIO ? edge : WIDEST_RATIO;
    return (struct scale){1 / edge, edge, .is_log = true};
}

/* `scale` is NULL if there are too many rows to draw. */
static void add_interval(const struct scale *scale, const struct change *change, const char *style,
                         struct buf *out)
{
    if (!scale || !change->is_ratio || !is_measured(change->estimate)) {
        html_add_cell(out, NULL);
        return;
    }
    buf_format(out,
               "<td class='interval %s' data-n=" EXACT "><svg height='18'>"
               "<line class='same' x1='50%%' x2='50%%' y2='18'/>",
               style, change->estimate);
    if (is_measured(change->low) && is_measured(change->high))
        buf_format(out, "<line x1='%.2f%%' x2='%.2f%%' y1='9' y2='9'/>",
                   scale_place(scale, change->low), scale_place(scale, change->high));
    buf_format(out, "<circle cx='%.2f%%' cy='9' r='3.5'/></svg>",
               scale_place(scale, change->estimate));
}

static void add_row(const struct row *row, size_t figure, const struct scale *scale,
                    struct buf *out)
{
    const struct change *change = &row->change;
    const char *style = verdict_style(figure, change->verdict);
    struct change_cells cells = change_cells(figure, change);
    AUTO_FREE char *label = pair_label(row->pair);
    html_add_cell(out, label);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        html_add_number(out, NULL, change->typical[side], cells.typical[side].text);
    html_add_number(out, style, change->estimate, cells.estimate.text);
    html_add_number(out, NULL, change->low, cells.interval);
    add_interval(scale, change, style, out);
    html_add_cell(out, cells.repeats);
    buf_format(out, "<td class=%s>%s%s", style, verdict_words(figure, change->verdict),
               figure == FIGURE_WALL && row->pair->is_regression ? ", fails the gate" : "");
}

static void add_boxes(const struct compared_figure *figure, const struct row *rows, size_t count,
                      struct buf *out)
{
    size_t shown = count < MOST_BOXED_PAIRS ? count : MOST_BOXED_PAIRS;
    struct extent extent = {0};
    for (size_t i = 0; i < shown; i++) {
        for (size_t side = 0; side < SIDE_COUNT; side++) {
            struct summary summary =
                tally_summary(rows[i].pair->tallies[side], figure->numbers[side]);
            extent_add(&extent, summary.of[STATISTIC_MIN]);
            extent_add(&extent, summary.of[STATISTIC_MAX]);
        }
    }
    struct scale scale = scale_for(figure->numbers[SIDE_NEW], &extent);
    buf_format(out,
               "<details class=boxes%s><summary>The results of %s, old above new</summary>"
               "<p class=dim>In each row, " BOXES_EXPLAINED "</p><div class='plot pairs'>\n",
               figure->numbers[SIDE_NEW] == FIGURE_WALL ? " open" : "",
               shown < count ? "the first trials" : "each trial");
    for (size_t i = 0; i < shown; i++) {
        AUTO_FREE char *label = pair_label(rows[i].pair);
        html_add_label(out, label);
        for (size_t side = 0; side < SIDE_COUNT; side++)
            plot_box(&scale, rows[i].pair->tallies[side], figure->numbers[side], side_names[side],
                     out);
    }
    plot_axis(&scale, figure->numbers[SIDE_NEW], out);
    buf_add_text(out, "</div></details>\n");
}

static void add_figure(const struct comparison *comparison, size_t figure, struct page *page)
{
    AUTO_FREE struct row *rows = memory_new((comparison->pair_count + 1) * sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        rows[count] = (struct row){pair, pair_change(comparison, pair, figure)};
        count += rows[count].change.verdict != VERDICT_UNMEASURED;
    }
    if (count == 0)
        return;
    qsort(rows, count, sizeof *rows, changes_first);
    struct scale scale = ratio_scale(rows, count);
    struct table table = {page, "numbers changes",
                          "<tr><th>id<th>old<th>new<th>change<th>95% interval"
                          "<th class=interval>lower · higher<th>repeats<th>verdict",
                          count, 0};
    buf_add_text(&page->text, "<h2>");
    add_inline_markup(&page->text, compared_title(comparison, figure));
    buf_add_text(&page->text, "</h2>\n");
    for (size_t i = 0; i < count; i++) {
        table_next_row(&table);
        add_row(&rows[i], figure, count <= MOST_DRAWN_INTERVALS ? &scale : NULL, &page->text);
    }
    table_end(&table);
    if (figure < MOST_PLOTTED_FIGURES)
        add_boxes(&comparison->figures[figure], rows, count, &page->text);
}

static void add_finding(const struct comparison *comparison, enum finding finding,
                        struct page *page)
{
    bool is_failing = finding == FINDING_NEWLY_FAILING || finding == FINDING_STILL_FAILING;
    bool has_detail = finding != FINDING_ONLY_OLD && finding != FINDING_ONLY_NEW;
    AUTO_FREE char *header =
        TEXT_JOIN("<tr><th>id", has_detail ? "<th>what" : "", is_failing ? "<th>output" : "");
    struct table table = {page, "", header, comparison->findings[finding], 0};
    if (table.rows == 0)
        return;
    buf_format(&page->text, "<h2>%s</h2>\n", finding_titles[finding]);
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        if (!pair->findings[finding])
            continue;
        AUTO_FREE char *label = pair_label(pair);
        AUTO_FREE char *detail = finding_detail(pair, finding);
        table_next_row(&table);
        html_add_cell(&page->text, label);
        if (has_detail)
            html_add_cell(&page->text, detail);
        if (is_failing)
            html_add_cause(&page->text, &comparison->reports[SIDE_NEW], pair->tallies[SIDE_NEW],
                           table.added <= MOST_STORIES);
    }
    table_end(&table);
}

static void add_top(const struct comparison *comparison, struct buf *out)
{
    const size_t *verdicts = comparison->figures[FIGURE_WALL].verdicts;
    AUTO_FREE char *summary = comparison_summary(comparison);
    AUTO_FREE char *gate = gate_summary(comparison);
    html_begin(out, "custody compare");
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        buf_format(out, "%s %s: <b>", side ? " ·" : "<p class=dim>", side_names[side]);
        add_inline_markup(out, comparison->paths[side]);
        buf_add_text(out, "</b>");
    }
    buf_add_text(out, "</p>\n<p>");
    add_inline_markup(out, summary);
    if (gate) {
        buf_format(out, "</p>\n<p class='gate %s'>",
                   comparison->gate == GATE_PASSED         ? "passed"
                   : comparison->gate == GATE_INCONCLUSIVE ? "timeout"
                                                           : "failed");
        add_inline_markup(out, gate);
    }
    buf_add_text(out, "</p>\n<div class=tiles>");
    for (enum verdict verdict = VERDICT_HIGHER; verdict > VERDICT_UNMEASURED; verdict--)
        html_add_tile(out, verdict >= VERDICT_LOWER ? verdict_style(FIGURE_WALL, verdict) : "plain",
                      verdicts[verdict], verdict_words(FIGURE_WALL, verdict));
    html_add_tile(out, "failed", comparison->findings[FINDING_NEWLY_FAILING], "newly failing");
    html_add_tile(out, "leaked", comparison->findings[FINDING_NEWLY_LEAKING], "newly leaking");
    buf_add_text(out, "</div>\n");
    html_add_notes(out, comparison->notes, comparison->note_count);
    buf_add_text(out, "<p class=dim>" COMPARISON_COVERS " Click a heading to sort.</p>\n");
}

void comparison_format_html(const struct comparison *comparison, struct page *page)
{
    add_top(comparison, &page->text);
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
        add_finding(comparison, finding, page);
    for (size_t figure = 0; figure < comparison->figure_count; figure++)
        add_figure(comparison, figure, page);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        buf_format(&page->text, "<h2>Sources of the %s results</h2>\n", side_names[side]);
        html_add_sources(page, &comparison->reports[side]);
    }
    html_end(&page->text);
}
