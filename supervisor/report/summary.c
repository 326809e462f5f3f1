#include "supervisor/report/summary.h"

#include <stdlib.h>

const char *const statistic_names[] = {"median", "iqr", "min", "max", "q1", "q3"};

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quartile(const double *sorted, size_t count, size_t which)
{
    size_t below = (count - 1) * which / 4;
    size_t quarters = (count - 1) * which % 4;
    return quarters ? sorted[below] + (sorted[below + 1] - sorted[below]) * (double)quarters / 4
                    : sorted[below];
}

/* To six decimals, so that a subtraction's error does not show as 0.972999999999999. */
static double rounded(double value)
{
    return value < 1e9 ? (double)(long long)(value * 1e6 + 0.5) / 1e6 : value;
}

struct summary summarize(double *values, size_t count)
{
    struct summary summary = {.count = count};
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        summary.of[i] = UNMEASURED;
    if (count == 0)
        return summary;
    qsort(values, count, sizeof *values, compare);
    summary.of[STATISTIC_MEDIAN] = quartile(values, count, 2);
    summary.of[STATISTIC_MIN] = values[0];
    summary.of[STATISTIC_MAX] = values[count - 1];
    if (count > 1) {
        summary.of[STATISTIC_Q1] = quartile(values, count, 1);
        summary.of[STATISTIC_Q3] = quartile(values, count, 3);
        summary.of[STATISTIC_IQR] = rounded(summary.of[STATISTIC_Q3] - summary.of[STATISTIC_Q1]);
    }
    return summary;
}
