/* After the last test, counts the skipped ones by their reasons. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_reasons(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A test that the filter left out is skipped too, but has no reason. */
static size_t collect_reasons(const struct criterion_global_stats *all, const char **reasons)
{
    size_t count = 0;
    for (const struct criterion_suite_stats *suite = all->suites; suite; suite = suite->next)
        for (const struct criterion_test_stats *test = suite->tests; test; test = test->next)
            if (test->test_status == CR_STATUS_SKIPPED && test->message && count < all->nb_tests)
                reasons[count++] = test->message;
    return count;
}

ReportHook(POST_ALL)(struct criterion_global_stats *all)
{
    const char **reasons = calloc(all->nb_tests + 1, sizeof *reasons);
    if (!reasons)
        abort();
    size_t count = collect_reasons(all, reasons);
    qsort(reasons, count, sizeof *reasons, compare_reasons);
    if (count > 0)
        fprintf(stderr, "Skipped: %zu (VERBOSE=1 names each test)\n", count);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && strcmp(reasons[next], reasons[first]) == 0)
            next++;
        fprintf(stderr, "%6zu  %s\n", next - first, reasons[first]);
    }
    free(reasons);
}
