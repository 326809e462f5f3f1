#include "supervisor/report/remarks.h"

#include "supervisor/report/words.h"

static char *cause_of(const struct report *report, const struct tally *tally)
{
    (void)report;
    return text_copy(tally->cause);
}

/* "wall_ms in 1 of 10 results (as high as 512 ms, median 10.2 ms)" */
static void add_outliers(const struct report *report, const struct tally *tally, size_t figure,
                         struct buf *out)
{
    struct summary summary = tally_summary(tally, figure);
    if (summary.outliers == 0)
        return;
    bool is_low = is_outlier(&summary, figure, summary.of[STATISTIC_MIN]);
    bool is_high = is_outlier(&summary, figure, summary.of[STATISTIC_MAX]);
    buf_format(out, "%s%s in %zu of %zu results (", out->length ? "; " : "",
               figure_key(&report->figures, figure), summary.outliers, summary.count);
    if (is_low)
        buf_format(out, "as low as %s, ", amount_of(figure, summary.of[STATISTIC_MIN]).text);
    if (is_high)
        buf_format(out, "as high as %s, ", amount_of(figure, summary.of[STATISTIC_MAX]).text);
    buf_format(out, "median %s)", amount_of(figure, summary.of[STATISTIC_MEDIAN]).text);
}

static char *outliers_of(const struct report *report, const struct tally *tally)
{
    struct buf text = {0};
    if (tally->counts[OUTCOME_PASSED] < OUTLIER_LEAST_COUNT)
        return NULL;
    for (size_t figure = 0; figure < figure_count(&report->figures); figure++)
        add_outliers(report, tally, figure, &text);
    return text.data;
}

static char *leaks_of(const struct report *report, const struct tally *tally)
{
    (void)report;
    if (tally->leak_count == 0)
        return NULL;
    AUTO_FREE char *what = tally_leaks(tally, true);
    AUTO_FREE char *who = tally_leakers(tally);
    return text_format("%s left %s", who, what);
}

const struct remarks cause_remarks = {"Did not pass, with the first cause", "Cause", cause_of};
const struct remarks outlier_remarks = {"Outliers, which stay in the figures", "Outliers",
                                        outliers_of};
const struct remarks leak_remarks = {"Leaks, which custody removed", "Leaks", leaks_of};

void report_add_totals(const struct report *report, struct buf *out)
{
    size_t results = report->totals[COUNT_RESULTS];
    buf_format(out, "%zu result%s of %zu trial%s", results, plural(results), report->tally_count,
               plural(report->tally_count));
    for (size_t column = 1; column < SHOWN_COUNTS; column++)
        buf_format(out, "%s %zu %s", column == 1 ? ":" : ",", report->totals[shown_counts[column]],
                   count_name(shown_counts[column]));
}
