/* The plots of the HTML report. Places are percentages, so they stretch and their text does not. */
#pragma once

#include "supervisor/report/merge.h"

/* A bar that the outcomes share. */
void plot_outcomes(const struct report *report, struct buf *out);

/* A box for each trial; or, if there are many, a histogram and boxes for the highest. */
void plot_figure(const struct report *report, size_t figure, struct buf *out);
