#include "supervisor/report/plot.h"

#include "supervisor/report/words.h"

#define MOST_BOXES 24
#define BOXES_OF_MANY 10
#define MOST_DOTS 60
#define BINS 50
#define WIDEST_LINEAR 30 /* the highest figure over the lowest */
#define LOWEST 1e-3

struct scale {
    size_t figure;
    double low;
    double high;
    double step; /* from tick to tick: a factor if `low` is not 0 */
};

struct box {
    const struct tally *tally;
    double median;
    double min;
    double max;
};

/* The natural logarithm, to a part in a million. It spares every run the loading of libm. */
static double logarithm(double value)
{
    double halvings = 0;
    while (value > 1.5) {
        value /= 2;
        halvings++;
    }
    double x = (value - 1) / (value + 1);
    return halvings * 0.6931471805599453 + 2 * x * (1 + x * x * (1.0 / 3 + x * x / 5));
}

static struct scale choose_scale(size_t figure, double least, double most)
{
    static const double decimal[] = {2, 2.5, 2};
    bool is_size = figure == FIGURE_MEMORY;
    struct scale scale = {figure, .step = is_size ? 1 : 0.01};
    if (least >= LOWEST && most > least * WIDEST_LINEAR) {
        scale.step = is_size ? 4 : 10;
        for (scale.low = is_size ? 1 : LOWEST; scale.low * scale.step <= least;)
            scale.low *= scale.step;
        while (logarithm(most / scale.low) > 6 * logarithm(scale.step))
            scale.step *= scale.step;
        for (scale.high = scale.low * scale.step; scale.high < most;)
            scale.high *= scale.step;
        return scale;
    }
    for (size_t i = 0; scale.step * 5 < most; i++)
        scale.step *= is_size ? 2 : decimal[i % COUNT_OF(decimal)];
    for (scale.high = scale.step; scale.high < most;)
        scale.high += scale.step;
    return scale;
}

static struct scale scale_for(size_t figure, const struct box *boxes, size_t count)
{
    double least = 0;
    double most = 0;
    for (const struct box *box = boxes; box < boxes + count; box++) {
        least = box->min > 0 && (least == 0 || box->min < least) ? box->min : least;
        most = box->max > most ? box->max : most;
    }
    return choose_scale(figure, least, most);
}

static double place(const struct scale *scale, double value)
{
    if (scale->low == 0)
        return 100 * value / scale->high;
    return value <= scale->low
               ? 0
               : 100 * logarithm(value / scale->low) / logarithm(scale->high / scale->low);
}

static void add_ticks(const struct scale *scale, bool as_labels, struct buf *out)
{
    double tick = scale->low;
    while (tick <= scale->high * 1.001) {
        double x = place(scale, tick);
        if (as_labels)
            buf_format(out, "<text x='%.2f%%' y='14'>%s</text>", x,
                       amount_of(scale->figure, tick).text);
        else
            buf_format(out, "<line class='grid' x1='%.2f%%' x2='%.2f%%' y2='100%%'/>", x, x);
        tick = scale->low == 0 ? tick + scale->step : tick * scale->step;
    }
}

static void add_axis(const struct scale *scale, struct buf *out)
{
    buf_format(out, "<span class='dim'>%s</span><svg height='24'>",
               scale->low == 0 ? "" : "log scale");
    add_ticks(scale, true, out);
    buf_add_text(out, "</svg><span></span>\n");
}

static void add_box(const struct scale *scale, const struct tally *tally, struct buf *out)
{
    struct summary summary = tally_summary(tally, scale->figure);
    AUTO_FREE char *label = tally_label(tally);
    double x[STATISTIC_COUNT];
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        x[i] = place(scale, summary.of[i]);
    buf_add_text(out, "<span class='label' title='");
    add_inline_markup(out, label);
    buf_add_text(out, "'>");
    add_inline_markup(out, label);
    buf_add_text(out, "</span><svg height='26'>");
    add_ticks(scale, false, out);
    buf_format(out, "<line class='range' x1='%.2f%%' x2='%.2f%%' y1='13' y2='13'/>",
               x[STATISTIC_MIN], x[STATISTIC_MAX]);
    if (summary.count > 1)
        buf_format(out, "<rect class='box' x='%.2f%%' width='%.2f%%' y='6' height='14'/>",
                   x[STATISTIC_Q1], x[STATISTIC_Q3] - x[STATISTIC_Q1]);
    for (size_t i = 0; summary.count <= MOST_DOTS && i < tally->counts[COUNT_RESULTS]; i++) {
        double value = sample_figure(&tally->samples[i], scale->figure);
        if (value >= 0)
            buf_format(out, "<circle cx='%.2f%%' cy='13' r='2.5'/>", place(scale, value));
    }
    buf_format(out,
               "<line class='median' x1='%.2f%%' x2='%.2f%%' y1='3' y2='23'/></svg>"
               "<span class='value'>%s</span>\n",
               x[STATISTIC_MEDIAN], x[STATISTIC_MEDIAN],
               amount_of(scale->figure, summary.of[STATISTIC_MEDIAN]).text);
}

static void add_histogram(const struct scale *scale, const struct box *boxes, size_t count,
                          struct buf *out)
{
    size_t bins[BINS] = {0};
    size_t tallest = 1;
    for (size_t i = 0; i < count; i++) {
        size_t bin = (size_t)(place(scale, boxes[i].median) * BINS / 100);
        size_t height = ++bins[bin < BINS ? bin : BINS - 1];
        tallest = height > tallest ? height : tallest;
    }
    buf_format(out,
               "<span class='dim'>The medians of %zu trials.<br>The tallest bar holds %zu.</span>"
               "<svg height='100'>",
               count, tallest);
    add_ticks(scale, false, out);
    for (size_t bin = 0; bin < BINS; bin++) {
        double height = 2 + 96.0 * (double)bins[bin] / (double)tallest;
        if (bins[bin] > 0)
            buf_format(out,
                       "<rect class='bin' x='%.2f%%' width='%.2f%%' y='%.1f' height='%.1f'>"
                       "<title>%zu</title></rect>",
                       100.0 * (double)bin / BINS, 90.0 / BINS, 100 - height, height, bins[bin]);
    }
    buf_add_text(out, "</svg><span></span>\n");
    add_axis(scale, out);
    buf_format(out, "<b>The %d highest</b>\n", BOXES_OF_MANY);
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
    buf_format(out, "<h3>%s</h3>\n", built_in_figures[figure].title);
    if (count == 0) {
        buf_add_text(out, "<p class='dim'>No figures.</p>\n");
        return;
    }
    struct scale scale = scale_for(figure, boxes, count);
    buf_add_text(out, "<div class='plot'>\n");
    if (count > MOST_BOXES) {
        qsort(boxes, count, sizeof *boxes, highest_first);
        add_histogram(&scale, boxes, count, out);
        count = BOXES_OF_MANY;
        scale = scale_for(figure, boxes, count);
    }
    for (size_t i = 0; i < count; i++)
        add_box(&scale, boxes[i].tally, out);
    add_axis(&scale, out);
    buf_add_text(out, "</div>\n");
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
