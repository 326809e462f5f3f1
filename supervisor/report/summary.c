#include "supervisor/report/summary.h"

#include <stdlib.h>

const char *const statistic_names[] = {"median", "iqr", "min", "max", "q1", "q3"};

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_values(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
}

static double quartile(const double *sorted, size_t count, size_t which)
{
    size_t below = (count - 1) * which / 4;
    size_t quarters = (count - 1) * which % 4;
    if (quarters == 0)
        return sorted[below];
    long double gap = (long double)sorted[below + 1] - sorted[below];
    return (double)(sorted[below] + gap * (long double)quarters / 4);
}

/* To the digits that both ends have, so that rounding does not show as 0.972999999999999. */
static double distance(double low, double high)
{
    double largest = high > -low ? high : -low;
    double scale = 1;
    if (largest < 1e-9 || largest >= 1e13)
        return high - low;
    while (largest * scale < 1e13)
        scale *= 10;
    return (double)(long long)((high - low) * scale + 0.5) / scale;
}

struct summary summarize(double *values, size_t count)
{
    struct summary summary = {.count = count};
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        summary.of[i] = UNMEASURED;
    if (count == 0)
        return summary;
    sort_values(values, count);
    summary.of[STATISTIC_MEDIAN] = quartile(values, count, 2);
    summary.of[STATISTIC_MIN] = values[0];
    summary.of[STATISTIC_MAX] = values[count - 1];
    if (count > 1) {
        summary.of[STATISTIC_Q1] = quartile(values, count, 1);
        summary.of[STATISTIC_Q3] = quartile(values, count, 3);
        summary.of[STATISTIC_IQR] = distance(summary.of[STATISTIC_Q1], summary.of[STATISTIC_Q3]);
    }
    return summary;
}
