/* The statistics of some measurements. */
#pragma once

#include <stddef.h>

#define UNMEASURED (-1.0)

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
};

/* Sorts the values. Quartiles lie between neighbours, in proportion, as in a spreadsheet. */
struct summary summarize(double *values, size_t count);
