/* A figure against a numeric parameter. */

#include <string.h>

#include "supervisor/report/html_page.h"
#include "supervisor/report/plot.h"
#include "supervisor/report/series.h"

#define COLOURS 8 /* and three kinds of dash, in page.css */
#define MOST_LINES 24
#define MOST_DOTS 60    /* on a line */
#define MOST_BENDS 1000 /* of a line */
#define LONGEST_TICK 12
#define CHARACTER_WIDTH 1.8 /* as a share of the plot's, in percent */

struct chart {
    const struct curves *curves;
    size_t count; /* of the points that are drawn, which are the first */
    struct scale x;
    struct scale y;
    size_t figure;
    struct buf ticks; /* of the x axis */
};

static int by_x(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    return (a->x > b->x) - (a->x < b->x);
}

/* The ticks are values that the parameter took, as many as there is room for. Values that crowd at
 * the low end, as 1, 10 and 100 do, get a log scale. */
static void choose_x_axis(struct chart *chart)
{
    AUTO_FREE struct point *points = memory_new((chart->count + 1) * sizeof *points);
    memcpy(points, chart->curves->points, chart->count * sizeof *points);
    qsort(points, chart->count, sizeof *points, by_x);
    double low = points[0].x;
    double high = points[chart->count - 1].x;
    bool is_crowded = points[(chart->count - 1) / 2].x < low + (high - low) / 5;
    chart->x = (struct scale){low, high, .is_log = low > 0 && high > 10 * low && is_crowded};
    double free_from = -100;
    for (const struct point *point = points; point < points + chart->count; point++) {
        AUTO_FREE char *text = shortened(point->text, LONGEST_TICK);
        double x = scale_place(&chart->x, point->x);
        double half = CHARACTER_WIDTH * (double)(strlen(text) + 2) / 2;
        if (x - half < free_from)
            continue;
        free_from = x + half;
        buf_format(&chart->ticks,
                   "<line class='grid' x1='%.2f%%' x2='%.2f%%' y2='100%%'/>"
                   "<text x='%.2f%%' y='100%%' dy='18'>",
                   x, x, x);
        add_inline_markup(&chart->ticks, text);
        buf_add_text(&chart->ticks, "</text>");
    }
}

static double height_of(const struct chart *chart, double value)
{
    return 100 - scale_place(&chart->y, value);
}

static void add_dot(const struct chart *chart, const struct point *point, struct buf *out)
{
    struct summary summary = tally_summary(point->tally, chart->figure);
    AUTO_FREE char *label = tally_label(point->tally);
    double x = scale_place(&chart->x, point->x);
    if (summary.count == 0)
        return;
    if (summary.count > 1)
        buf_format(out, "<line x1='%.2f%%' x2='%.2f%%' y1='%.2f%%' y2='%.2f%%'/>", x, x,
                   height_of(chart, summary.of[STATISTIC_Q1]),
                   height_of(chart, summary.of[STATISTIC_Q3]));
    buf_format(out, "<circle cx='%.2f%%' cy='%.2f%%' r='3.5'><title>", x,
               height_of(chart, summary.of[STATISTIC_MEDIAN]));
    add_inline_markup(out, label);
    buf_format(out, ": %s</title></circle>",
               statistic_amount(chart->figure, &summary, STATISTIC_MEDIAN).text);
}

static void add_line(const struct chart *chart, const struct point *points, size_t count,
                     struct buf *out)
{
    buf_add_text(out, "<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline points='");
    for (size_t i = 0; i < count; i += count / MOST_BENDS + 1) {
        double median = tally_summary(points[i].tally, chart->figure).of[STATISTIC_MEDIAN];
        if (is_measured(median))
            buf_format(out, "%.2f,%.2f ", scale_place(&chart->x, points[i].x),
                       height_of(chart, median));
    }
    buf_add_text(out, "'/></svg>");
}

static void add_series_style(size_t series, struct buf *out)
{
    buf_format(out, "<g class='series colour%zu dash%zu'>", series % COLOURS, series / COLOURS);
}

/* Trials that share a value of the parameter are not one curve, so no line joins them. */
static void add_series(const struct chart *chart, const struct point *points, size_t count,
                       struct buf *out)
{
    bool is_curve = true;
    for (size_t i = 1; i < count; i++)
        is_curve &= points[i].x != points[i - 1].x;
    add_series_style(points->series, out);
    if (is_curve)
        add_line(chart, points, count, out);
    for (size_t i = 0; i < count && (!is_curve || count <= MOST_DOTS); i += count / MOST_BENDS + 1)
        add_dot(chart, &points[i], out);
    buf_add_text(out, "</g>\n");
}

/* False if no trial has the figure. */
static bool choose_y_axis(struct chart *chart)
{
    struct extent extent = {0};
    bool has_figure = false;
    for (size_t i = 0; i < chart->count; i++) {
        struct summary summary = tally_summary(chart->curves->points[i].tally, chart->figure);
        extent_add(&extent, summary.of[STATISTIC_MEDIAN]);
        extent_add(&extent, summary.of[STATISTIC_Q1]);
        extent_add(&extent, summary.of[STATISTIC_Q3]);
        has_figure |= summary.count > 0;
    }
    chart->y = scale_for(chart->figure, &extent);
    return has_figure;
}

static void add_chart(const struct chart *chart, const char *title, struct buf *out)
{
    const struct point *points = chart->curves->points;
    AUTO_FREE char *top = text_format("%s%s", title, chart->y.is_log ? " (log scale)" : "");
    AUTO_FREE char *bottom =
        text_format("%s%s", chart->curves->param, chart->x.is_log ? " (log scale)" : "");
    buf_add_text(out, "<div class=chart><b>");
    html_add_label(out, top);
    buf_format(out, "</b><svg height='200'>%s", buf_text(&chart->ticks));
    for (size_t i = 0; i < chart->y.ticks; i++) {
        double tick = scale_tick(&chart->y, i);
        double y = height_of(chart, tick);
        buf_format(out,
                   "<line class='grid' x2='100%%' y1='%.2f%%' y2='%.2f%%'/>"
                   "<text class='left' y='%.2f%%' dx='-10' dy='4'>%s</text>",
                   y, y, y, plot_tick(chart->figure, tick).text);
    }
    for (size_t first = 0, end = 0; first < chart->count; first = end) {
        while (end < chart->count && points[end].series == points[first].series)
            end++;
        add_series(chart, points + first, end - first, out);
    }
    buf_add_text(out, "</svg>");
    html_add_label(out, bottom);
    buf_add_text(out, "</div>\n");
}

static void add_legend(const struct chart *chart, struct buf *out)
{
    const struct texts *labels = &chart->curves->labels.texts;
    const struct point *points = chart->curves->points;
    buf_add_text(out, "<div class=legend>");
    for (const struct point *point = points; point < points + chart->count; point++) {
        if (point > points && point->series == point[-1].series)
            continue;
        const char *command = point->tally->is_named ? "" : point->tally->command;
        AUTO_FREE char *label =
            TEXT_JOIN(labels->items[point->series], *command ? ", as in " : "", command);
        buf_add_text(out, "<div><svg height='12'>");
        add_series_style(point->series, out);
        buf_add_text(out, "<polyline points='0,6 28,6'/></g></svg>");
        html_add_label(out, label);
        buf_add_text(out, "</div>");
    }
    if (labels->count > MOST_LINES)
        buf_format(out, "<div class=dim>%zu more are not drawn.</div>", labels->count - MOST_LINES);
    buf_add_text(out, "</div>\n");
}

void plot_against(const struct report *report, const char *param, size_t figures, struct page *page)
{
    struct buf *out = &page->text;
    AUTO_CURVES curves = {0};
    if (!curves_find(&curves, report, param))
        return;
    struct chart chart = {.curves = &curves};
    while (chart.count < curves.count && curves.points[chart.count].series < MOST_LINES)
        chart.count++;
    choose_x_axis(&chart);
    buf_add_text(out, "<h3>Against ");
    add_inline_markup(out, param);
    buf_add_text(out, "</h3><p class=dim>A dot is a trial's median, and the stroke through it the "
                      "middle half.</p>\n");
    add_legend(&chart, out);
    buf_add_text(out, "<div class=charts>");
    for (chart.figure = 0; chart.figure < figures; chart.figure++) {
        if (choose_y_axis(&chart))
            add_chart(&chart, figure_title(&report->figures, chart.figure), out);
        page_flush(page, false);
    }
    buf_add_text(out, "</div>\n");
    buf_free(&chart.ticks);
}
