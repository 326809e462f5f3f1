/* The statistics of some measurements. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

/* A metric may be any finite number. Test for this with is_measured(). */
#define UNMEASURED ((double)NAN)

static inline bool is_measured(double value)
{
    return isfinite(value);
}

enum statistic {
    STATISTIC_MEDIAN,
    STATISTIC_IQR,
    STATISTIC_MIN,
    STATISTIC_MAX,
    STATISTIC_Q1,
    STATISTIC_Q3,
    STATISTIC_COUNT,
};

extern const char *const statistic_names[STATISTIC_COUNT];

/* All are UNMEASURED for no values; the quartiles and their distance, for one too. */
struct summary {
    size_t count;
    double of[STATISTIC_COUNT];
    /* These are set by tally_summary(). */
    size_t outliers;
    bool is_lower_bound; /* some of the values are, so the truth may be higher */
};

void sort_values(double *values, size_t count);

/* Sorts the values. Quartiles lie between neighbours, in proportion, as in a spreadsheet. */
struct summary summarize(double *values, size_t count);
