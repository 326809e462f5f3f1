/* The axis of a plot. Places are percentages, so a plot stretches and its text does not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start from {0}. It always includes 0. */
struct extent {
    double least;
    double most;
    double least_positive; /* or 0 */
};

struct scale {
    double low;
    double high;
    double step; /* from tick to tick: a factor if `is_log` */
    size_t ticks;
    bool is_log;
};

/* Passes over UNMEASURED. */
void extent_add(struct extent *extent, double value);

/* Round ticks around the values of a figure: logarithmic if they lie far apart. */
struct scale scale_for(size_t figure, const struct extent *extent);

double scale_tick(const struct scale *scale, size_t number);

/* From 0 at `low` to 100 at `high`, and never outside those. Only `low`, `high` and `is_log` count.
 */
double scale_place(const struct scale *scale, double value);
