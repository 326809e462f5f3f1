/* --json. docs/report.md describes it. */

#include "supervisor/report/formats.h"

#define REPORT_VERSION 1

static void put_number(struct json_writer *writer, const char *key, double value)
{
    json_put_raw(writer, key, is_measured(value) ? exact_amount(value).text : NULL);
}

static void put_summary(struct json_writer *writer, const char *key, struct summary summary)
{
    json_begin_object(writer, key);
    json_put_integer(writer, "n", (int64_t)summary.count);
    for (size_t i = 0; i < STATISTIC_COUNT; i++)
        put_number(writer, statistic_names[i], summary.of[i]);
    json_put_integer(writer, "outliers", (int64_t)summary.outliers);
    json_put_bool(writer, "lower_bound", summary.is_lower_bound);
    json_end_object(writer);
}

static void put_figures(struct json_writer *writer, const struct figures *figures,
                        const struct tally *tally)
{
    put_number(writer, "rank", tally->rank ? tally->rank : UNMEASURED);
    put_number(writer, "relative", tally->relative);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        put_summary(writer, figure_key(figures, figure), tally_summary(tally, figure));
    json_begin_object(writer, "metrics");
    for (size_t figure = BUILT_IN_FIGURES; figure < figure_count(figures); figure++) {
        struct summary summary = tally_summary(tally, figure);
        if (summary.count > 0)
            put_summary(writer, figure_key(figures, figure), summary);
    }
    json_end_object(writer);
}

static void put_tally(struct json_writer *writer, const struct report *report,
                      const struct tally *tally)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "id", tally->id);
    json_put_text(writer, "digest", tally->digest);
    json_put_integer(writer, "variant", tally->variant);
    json_put_text(writer, "batch", tally->batch);
    json_put_text(writer, "source", report->sources[tally->source].path);
    json_put_text(writer, "command", tally->command);
    json_begin_object(writer, "params");
    for (size_t i = 0; i < tally->param_count; i++)
        json_put_text(writer, tally->params[i].name, tally->params[i].value);
    json_end_object(writer);
    for (size_t count = 0; count < COUNT_KINDS; count++)
        json_put_integer(writer, count_name(count), tally->counts[count]);
    json_put_text(writer, "cause", tally->cause);
    put_figures(writer, &report->figures, tally);
    json_begin_array(writer, "leaks");
    for (size_t i = 0; i < tally->leak_count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "kind", tally->leaks[i].kind);
        json_put_integer(writer, "count", tally->leaks[i].count);
        json_put_texts(writer, "names", &tally->leaks[i].names);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
}

static void put_source(struct json_writer *writer, const struct source *source)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "path", source->path);
    json_put_bool(writer, "running", source->is_running);
    json_put_integer(writer, "results", (int64_t)source->results);
    json_put_integer(writer, "duplicates", (int64_t)source->duplicates);
    json_put_integer(writer, "damaged", (int64_t)source->damaged);
    json_put_value(writer, "batch", source->batch);
    json_put_value(writer, "machine", source->machine);
    json_end_object(writer);
}

void json_put_notes(struct json_writer *writer, const struct note *notes, size_t count)
{
    json_begin_array(writer, "notes");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "kind", notes[i].kind);
        json_put_text(writer, "text", notes[i].text);
        json_end_object(writer);
    }
    json_end_array(writer);
}

static void put_overview(struct json_writer *writer, const struct report *report)
{
    json_put_integer(writer, "report_version", REPORT_VERSION);
    json_put_bool(writer, "complete", !report->is_incomplete);
    json_put_text(writer, "figures", FIGURES_COVER);
    json_begin_object(writer, "measured_by");
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        json_put_texts(writer, built_in_figures[figure].method, &report->methods[figure].texts);
    json_end_object(writer);
    json_begin_object(writer, "totals");
    for (size_t count = 0; count < COUNT_KINDS; count++)
        json_put_integer(writer, count_name(count), (int64_t)report->totals[count]);
    json_end_object(writer);
    json_put_notes(writer, report->notes, report->note_count);
}

void format_json(const struct report *report, struct page *page)
{
    struct json_writer writer = {.out = &page->text};
    json_begin_object(&writer, NULL);
    put_overview(&writer, report);
    json_begin_array(&writer, "sources");
    for (size_t i = 0; i < report->source_count; i++)
        put_source(&writer, &report->sources[i]);
    json_end_array(&writer);
    json_begin_array(&writer, "trials");
    for (size_t i = 0; i < report->tally_count; i++) {
        put_tally(&writer, report, &report->tallies[i]);
        page_flush(page, false);
    }
    json_end_array(&writer);
    json_end_object(&writer);
    buf_add_byte(&page->text, '\n');
}
