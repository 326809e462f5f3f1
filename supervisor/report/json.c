/* --json. docs/report.md describes it. */

#include <stdio.h>

#include "supervisor/report/formats.h"

#define REPORT_VERSION 1

static void put_summary(struct json_writer *writer, const char *key, struct summary summary)
{
    json_begin_object(writer, key);
    json_put_integer(writer, "n", (int64_t)summary.count);
    for (size_t i = 0; i < STATISTIC_COUNT; i++) {
        char number[32];
        snprintf(number, sizeof number, EXACT, summary.of[i]);
        json_put_raw(writer, statistic_names[i], is_measured(summary.of[i]) ? number : NULL);
    }
    json_end_object(writer);
}

static void put_tally(struct json_writer *writer, const struct tally *tally)
{
    json_begin_object(writer, NULL);
    json_put_text(writer, "id", tally->id);
    json_put_text(writer, "digest", tally->digest);
    json_put_integer(writer, "variant", tally->variant);
    for (size_t count = 0; count < COUNT_KINDS; count++)
        json_put_integer(writer, count_name(count), tally->counts[count]);
    json_put_text(writer, "cause", tally->cause);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        put_summary(writer, built_in_figures[figure].key, tally_summary(tally, figure));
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
    json_begin_array(writer, "notes");
    for (size_t i = 0; i < report->note_count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "kind", report->notes[i].kind);
        json_put_text(writer, "text", report->notes[i].text);
        json_end_object(writer);
    }
    json_end_array(writer);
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
        put_tally(&writer, &report->tallies[i]);
        page_flush(page, false);
    }
    json_end_array(&writer);
    json_end_object(&writer);
    buf_add_byte(&page->text, '\n');
}
