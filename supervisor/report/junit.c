/* --junit: one suite, with a case for each result. */

#include <string.h>

#include "supervisor/report/formats.h"

static void add_totals(const struct report *report, struct buf *out)
{
    const size_t *totals = report->totals;
    double wall = 0;
    for (size_t i = 0; i < report->tally_count; i++) {
        const struct tally *tally = &report->tallies[i];
        for (size_t n = 0; n < tally->counts[COUNT_RESULTS]; n++)
            if (tally->samples[n].figures[FIGURE_WALL] > 0)
                wall += tally->samples[n].figures[FIGURE_WALL];
    }
    buf_format(out, " name=\"custody\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
               totals[COUNT_RESULTS],
               totals[OUTCOME_FAILED] + totals[OUTCOME_TIMEOUT] + totals[OUTCOME_LIMIT],
               totals[OUTCOME_UNVERIFIED], wall / 1000);
}

static void add_failure(const struct report *report, const struct sample *sample, struct buf *out)
{
    const char *element = sample->outcome == OUTCOME_UNVERIFIED ? "error" : "failure";
    AUTO_BUF facts = {0};
    report_add_facts(report, sample, &facts);
    buf_format(out, "<%s type=\"%s\" message=\"", element, outcome_names[sample->outcome]);
    add_markup(out, buf_text(&facts), strcspn(buf_text(&facts), "\n"));
    buf_add_text(out, "\">");
    add_markup(out, buf_text(&facts), facts.length);
    buf_format(out, "</%s>", element);
}

static void add_line(struct buf *out, const char *heading, const char *text)
{
    if (!text || !*text)
        return;
    buf_add_text(out, heading);
    add_inline_markup(out, text);
    buf_add_byte(out, '\n');
}

static void add_figure(const struct report *report, const struct tally *tally, size_t figure,
                       struct buf *out)
{
    struct summary summary = tally_summary(tally, figure);
    if (summary.count == 0)
        return;
    buf_add_text(out, figure < BUILT_IN_FIGURES ? "" : "metric ");
    add_inline_markup(out, figure_key(&report->figures, figure));
    buf_format(out, ": n %zu", summary.count);
    for (size_t i = 0; i <= STATISTIC_MAX; i++)
        if (is_measured(summary.of[i]))
            buf_format(out, ", %s %s", statistic_names[i], exact_amount(summary.of[i]).text);
    buf_add_text(out, summary.is_lower_bound ? " (a lower bound)\n" : "\n");
}

/* What holds for all of a trial's results is said with the first. */
static void add_overview(const struct report *report, const struct tally *tally, struct buf *out)
{
    AUTO_FREE char *params = tally_params(tally);
    AUTO_FREE char *outliers = outlier_remarks.of(report, tally);
    AUTO_FREE char *leaks = leak_remarks.of(report, tally);
    add_line(out, "command: ", tally->command);
    add_line(out, "params: ", params);
    for (size_t figure = 0; figure < figure_count(&report->figures); figure++)
        add_figure(report, tally, figure, out);
    if (tally->rank && report->ranked_count > 1)
        buf_format(out, "rank: %u of %zu, relative to the fastest: %s\n", tally->rank,
                   report->ranked_count, ratio_amount(tally->relative).text);
    add_line(out, "outliers: ", outliers);
    add_line(out, "", leaks);
}

static void add_case(const struct report *report, const struct tally *tally, size_t number,
                     struct buf *out)
{
    const struct sample *sample = &tally->samples[number];
    AUTO_FREE char *name = tally_name(tally);
    AUTO_BUF remarks = {0};
    /* Viewers show the class beside the name, which may be a mere position. */
    buf_add_text(out, "<testcase classname=\"");
    add_inline_markup(out, tally->is_named || !*tally->command ? "custody" : tally->command);
    buf_add_text(out, "\" name=\"");
    add_inline_markup(out, name);
    if (tally->counts[COUNT_RESULTS] > 1)
        buf_format(out, " [%zu]", number + 1);
    if (sample->figures[FIGURE_WALL] >= 0)
        buf_format(out, "\" time=\"%.3f", sample->figures[FIGURE_WALL] / 1000);
    buf_add_text(out, "\">");
    if (sample->outcome != OUTCOME_PASSED)
        add_failure(report, sample, out);
    buf_add_text(&remarks, sample->is_flaky ? "flaky: it passed only on a retry\n" : "");
    buf_add_text(&remarks, sample->is_tainted ? "tainted by an unverified release\n" : "");
    if (number == 0)
        add_overview(report, tally, &remarks);
    if (remarks.length > 0)
        buf_format(out, "<system-out>%s</system-out>", remarks.data);
    buf_add_text(out, "</testcase>\n");
}

void format_junit(const struct report *report, struct page *page)
{
    struct buf *out = &page->text;
    buf_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites");
    add_totals(report, out);
    buf_add_text(out, ">\n<testsuite");
    add_totals(report, out);
    buf_add_text(out, " skipped=\"0\">\n");
    for (size_t i = 0; i < report->tally_count; i++) {
        for (size_t n = 0; n < report->tallies[i].counts[COUNT_RESULTS]; n++) {
            add_case(report, &report->tallies[i], n, out);
            page_flush(page, false);
        }
    }
    buf_add_text(out, "<system-out>" FIGURES_COVER "</system-out>\n<system-err>");
    for (size_t i = 0; i < report->note_count; i++) {
        add_inline_markup(out, report->notes[i].text);
        buf_add_byte(out, '\n');
    }
    buf_add_text(out, "</system-err>\n</testsuite>\n</testsuites>\n");
}
