/* What a result measures. A figure is known by its number: first those that custody measures, then
 * the trials' own metrics, in the order in which a report meets them. */
#pragma once

#include "supervisor/report/names.h"

/* Different names in one report. */
#define MOST_METRICS 1000

enum {
    FIGURE_WALL,
    FIGURE_CPU,
    FIGURE_MEMORY,
    BUILT_IN_FIGURES,
};

struct built_in_figure {
    const char *key;    /* in `usage` */
    const char *method; /* in `usage.measured_by` */
    const char *title;
    double jitter; /* a difference this small never makes an outlier */
};

extern const struct built_in_figure built_in_figures[BUILT_IN_FIGURES];

/* Start from {0}. */
struct figures {
    struct names metrics;
    size_t left_out; /* values of metrics past MOST_METRICS */
};

size_t figure_count(const struct figures *figures);

/* "wall_ms", or a metric's name. A metric may be called anything, even "wall_ms". */
const char *figure_key(const struct figures *figures, size_t figure);

/* "Wall time", or a metric's name. */
const char *figure_title(const struct figures *figures, size_t figure);

/* Whether there is such a metric; if so, its number as a figure is stored. */
bool figures_find_metric(const struct figures *figures, const char *name, size_t *figure);

/* The same, but a new name is added while there is room. */
bool figures_add_metric(struct figures *figures, const char *name, size_t *figure);
