/* The plots of the HTML pages. */
#pragma once

#include "supervisor/report/formats.h"
#include "supervisor/report/scale.h"

#define BOXES_EXPLAINED                                                                            \
    "the upright stroke is the median, the box the middle half, the line the range, a dot one "    \
    "result, and a ring an outlier."

/* A bar that the outcomes share. */
void plot_outcomes(const struct report *report, struct buf *out);

/* A box for each trial; or, if there are many, a histogram and boxes for the highest. */
void plot_figure(const struct report *report, size_t figure, struct buf *out);

/* A chart for each of the first `figures`, with a line for each set of trials that differ only in
 * the parameter. Adds nothing unless the parameter is numeric. */
void plot_against(const struct report *report, const char *param, size_t figures,
                  struct page *page);

/* The parts of a <div class=plot>, whose rows are a label, a drawing and a value. */

/* The drawing and the value of one trial, which has the figure. */
void plot_box(const struct scale *scale, const struct tally *tally, size_t figure,
              const char *style, struct buf *out);

/* A whole row. */
void plot_axis(const struct scale *scale, size_t figure, struct buf *out);

/* A tick's label, which is short. */
struct amount plot_tick(size_t figure, double value);
