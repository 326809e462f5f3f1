/* The trials that have a numeric parameter, grouped into those that differ only in it. */
#pragma once

#include "supervisor/report/merge.h"

struct point {
    const struct tally *tally;
    const char *text; /* the parameter's value */
    double x;
    size_t series;
};

/* Start from {0}. */
struct curves {
    const char *param;
    struct point *points; /* by series, and then by `x` */
    size_t count;
    struct names labels; /* of each series */
};

#define AUTO_CURVES __attribute__((cleanup(curves_free))) struct curves

/* A parameter's value as a number, also if it is a size such as 64K; else UNMEASURED. */
double param_number(const char *value);

/* False if the parameter has fewer than two different numbers. */
bool curves_find(struct curves *curves, const struct report *report, const char *param);

void curves_free(struct curves *curves);
