#include "supervisor/report/plot.h"

#include <stdio.h>

#include "supervisor/report/html_page.h"

#define MOST_BOXES 30
#define BOXES_OF_MANY 10
#define MOST_DOTS 60
#define BINS 50

struct box {
    const struct tally *tally;
    double median;
    double min;
    double max;
};

static struct scale scale_of_boxes(size_t figure, const struct box *boxes, size_t count)
{
    struct extent extent = {0};
    for (const struct box *box = boxes; box < boxes + count; box++) {
        extent_add(&extent, box->min);
        extent_add(&extent, box->max);
    }
    return scale_for(figure, &extent);
}

struct amount plot_tick(size_t figure, double value)
{
    struct amount amount = amount_of(figure, value);
    if (figure >= BUILT_IN_FIGURES && fabs(value) >= 1e9)
        snprintf(amount.text, sizeof amount.text, "%g", value);
    else if (figure < FIGURE_MEMORY && value < 1)
        snprintf(amount.text, sizeof amount.text, "%g ms", value);
    return amount;
}

static void add_grid(const struct scale *scale, struct buf *out)
{
    for (size_t i = 0; i < scale->ticks; i++) {
        double x = scale_place(scale, scale_tick(scale, i));
        buf_format(out, "<line class='grid' x1='%.2f%%' x2='%.2f%%' y2='100%%'/>", x, x);
    }
}

void plot_axis(const struct scale *scale, size_t figure, struct buf *out)
{
    buf_format(out, "<span class='dim'>%s</span><svg height='24'>",
               scale->is_log ? "log scale" : "");
    for (size_t i = 0; i < scale->ticks; i++) {
        double tick = scale_tick(scale, i);
        buf_format(out, "<text x='%.2f%%' y='14'>%s</text>", scale_place(scale, tick),
                   plot_tick(figure, tick).text);
    }
    buf_add_text(out, "</svg><span></span>\n");
}

void plot_box(const struct scale *scale, const struct tally *tally, size_t figure,
              const char *style, struct buf *out)
{
    struct summary summary = tally_summary(tally, figure);
    double x[STATISTIC_COUNT];
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        x[i] = scale_place(scale, summary.of[i]);
    buf_format(out, "<svg class='%s' height='24'>", style);
    add_grid(scale, out);
    buf_format(out, "<line class='range' x1='%.2f%%' x2='%.2f%%' y1='12' y2='12'/>",
               x[STATISTIC_MIN], x[STATISTIC_MAX]);
    if (summary.count > 1)
        buf_format(out, "<rect class='box' x='%.2f%%' width='%.2f%%' y='5' height='14'/>",
                   x[STATISTIC_Q1], fabs(x[STATISTIC_Q3] - x[STATISTIC_Q1]));
    for (size_t i = 0, rings = 0; i < tally->counts[COUNT_RESULTS]; i++) {
        double value = sample_figure(&tally->samples[i], figure);
        if (!is_measured(value))
            continue;
        if (is_outlier(&summary, figure, value) && rings++ < MOST_DOTS)
            buf_format(out, "<circle class='outlier' cx='%.2f%%' cy='12' r='4'/>",
                       scale_place(scale, value));
        else if (summary.count <= MOST_DOTS)
            buf_format(out, "<circle cx='%.2f%%' cy='12' r='2.5'/>", scale_place(scale, value));
    }
    buf_format(out,
               "<line class='median' x1='%.2f%%' x2='%.2f%%' y1='2' y2='22'/></svg>"
               "<span class='value'>%s</span>\n",
               x[STATISTIC_MEDIAN], x[STATISTIC_MEDIAN],
               statistic_amount(figure, &summary, STATISTIC_MEDIAN).text);
}

static void add_histogram(const struct scale *scale, const struct box *boxes, size_t count,
                          struct buf *out)
{
    size_t bins[BINS] = {0};
    size_t tallest = 1;
    for (size_t i = 0; i < count; i++) {
        size_t bin = (size_t)(scale_place(scale, boxes[i].median) * BINS / 100);
        size_t height = ++bins[bin < BINS ? bin : BINS - 1];
        tallest = height > tallest ? height : tallest;
    }
    buf_format(out,
               "<span class='dim'>The medians of %zu trials.<br>The tallest bar holds %zu.</span>"
               "<svg height='100'>",
               count, tallest);
    add_grid(scale, out);
    for (size_t bin = 0; bin < BINS; bin++) {
        double height = 2 + 96.0 * (double)bins[bin] / (double)tallest;
        if (bins[bin] > 0)
            buf_format(out,
                       "<rect class='bin' x='%.2f%%' width='%.2f%%' y='%.1f' height='%.1f'>"
                       "<title>%zu</title></rect>",
                       100.0 * (double)bin / BINS, 90.0 / BINS, 100 - height, height, bins[bin]);
    }
    buf_add_text(out, "</svg><span></span>\n");
}

static int highest_first(const void *left, const void *right)
{
    const struct box *a = left;
    const struct box *b = right;
    return a->median != b->median ? (a->median < b->median) - (a->median > b->median)
                                  : (a->tally > b->tally) - (a->tally < b->tally);
}

void plot_figure(const struct report *report, size_t figure, struct buf *out)
{
    AUTO_FREE struct box *boxes = memory_new((report->tally_count + 1) * sizeof *boxes);
    size_t count = 0;
    for (size_t i = 0; i < report->tally_count; i++) {
        struct summary summary = tally_summary(&report->tallies[i], figure);
        if (summary.count > 0)
            boxes[count++] = (struct box){&report->tallies[i], summary.of[STATISTIC_MEDIAN],
                                          summary.of[STATISTIC_MIN], summary.of[STATISTIC_MAX]};
    }
    buf_format(out, "<details class=boxes%s><summary>",
               figure == FIGURE_WALL || count <= BOXES_OF_MANY ? " open" : "");
    add_inline_markup(out, figure_title(&report->figures, figure));
    buf_add_text(out, "</summary>\n");
    if (count == 0) {
        buf_add_text(out, "<p class='dim'>No figures.</p></details>\n");
        return;
    }
    struct scale scale = scale_of_boxes(figure, boxes, count);
    buf_add_text(out, "<div class='plot'>\n");
    if (count > MOST_BOXES) {
        qsort(boxes, count, sizeof *boxes, highest_first);
        add_histogram(&scale, boxes, count, out);
        plot_axis(&scale, figure, out);
        buf_format(out, "<b>The %d highest</b>\n", BOXES_OF_MANY);
        count = BOXES_OF_MANY;
        scale = scale_of_boxes(figure, boxes, count);
    }
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *label = tally_label(boxes[i].tally);
        html_add_label(out, label);
        plot_box(&scale, boxes[i].tally, figure, "", out);
    }
    plot_axis(&scale, figure, out);
    buf_add_text(out, "</div></details>\n");
}

void plot_outcomes(const struct report *report, struct buf *out)
{
    double x = 0;
    buf_add_text(out, "<svg class='outcomes' height='12' aria-hidden='true'>");
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        if (report->totals[outcome] == 0)
            continue;
        double width =
            100 * (double)report->totals[outcome] / (double)report->totals[COUNT_RESULTS];
        buf_format(out, "<rect class='%s' x='%.3f%%' width='%.3f%%' height='12'/>",
                   outcome_names[outcome], x, width);
        x += width;
    }
    buf_add_text(out, "</svg>\n");
}
