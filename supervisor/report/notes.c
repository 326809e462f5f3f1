#include "supervisor/report/notes.h"

#include <string.h>

#include "supervisor/report/words.h"

#define MOST_EXAMPLES 5

PRINTF_LIKE(3, 4)
static void note(struct report *report, const char *kind, const char *format, ...)
{
    struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    report->notes = memory_grow(report->notes, report->note_count, sizeof *report->notes);
    report->notes[report->note_count++] = (struct note){kind, buf_take(&text)};
}

void add_example(struct examples *examples, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (examples->count < MOST_EXAMPLES) {
        buf_add_text(&examples->text, examples->count ? ", " : "");
        buf_vformat(&examples->text, format, arguments);
    }
    va_end(arguments);
    examples->count++;
}

char *take_examples(struct examples *examples)
{
    if (examples->count > MOST_EXAMPLES)
        buf_format(&examples->text, " and %zu more", examples->count - MOST_EXAMPLES);
    return buf_take(&examples->text);
}

/* By file, shard and batch; of the copies of one batch, the fullest first. */
static int compare_sources(const void *left, const void *right)
{
    const struct source *a = left;
    const struct source *b = right;
    int order = strcmp(a->file, b->file);
    if (order == 0 && a->shards != b->shards)
        order = a->shards < b->shards ? -1 : 1;
    if (order == 0 && a->shard != b->shard)
        order = a->shard < b->shard ? -1 : 1;
    if (order == 0)
        order = strcmp(a->id, b->id);
    return order ? order : (a->results < b->results) - (a->results > b->results);
}

static void note_progress(struct report *report, const struct source *batch)
{
    if ((int64_t)batch->results >= batch->planned)
        return;
    report->is_incomplete = true;
    note(report, batch->is_running ? "running" : "unfinished", "%s %s: %zu of %lld results%s",
         batch->path, batch->is_running ? "is still running" : "is unfinished", batch->results,
         (long long)batch->planned, batch->is_running ? "" : " (custody batch --resume goes on)");
}

/* For the sorted batches of one split of one file. */
static void note_shards(struct report *report, const struct source *batches, size_t count)
{
    struct examples gaps = {0};
    long long shards = batches->shards;
    long long last = 0;
    for (size_t i = 0; i <= count; i++) {
        long long next = i < count ? batches[i].shard : shards + 1;
        if (next == last + 2)
            add_example(&gaps, "%lld", last + 1);
        else if (next > last + 2)
            add_example(&gaps, "%lld to %lld", last + 1, next - 1);
        last = next;
    }
    AUTO_FREE char *missing = take_examples(&gaps);
    report->is_incomplete |= gaps.count > 0;
    if (gaps.count > 0)
        note(report, "missing_shards", "of the %lld shards of %s, these are missing: %s", shards,
             batches->file, missing);
}

static void note_batches(struct report *report)
{
    AUTO_FREE struct source *batches = memory_new(report->source_count * sizeof *batches);
    size_t count = 0;
    for (size_t i = 0; i < report->source_count; i++)
        if (report->sources[i].id)
            batches[count++] = report->sources[i];
    qsort(batches, count, sizeof *batches, compare_sources);
    for (size_t i = 0, first = 0; i < count; i++) {
        const struct source *batch = &batches[i];
        bool is_copy = i > first && text_equal(batch[-1].id, batch->id);
        if (!is_copy)
            note_progress(report, batch);
        if (!is_copy && i > first && batch->shards > 1 && batch[-1].shard == batch->shard)
            note(report, "repeated_shard", "%s and %s both ran shard %lld/%lld, and both are shown",
                 batch[-1].path, batch->path, (long long)batch->shard, (long long)batch->shards);
        if (i + 1 == count || batch[1].shards != batch->shards ||
            !text_equal(batch[1].file, batch->file)) {
            note_shards(report, &batches[first], i + 1 - first);
            first = i + 1;
        }
    }
}

static void note_unchecked(struct report *report, const struct source *source)
{
    AUTO_NAMES hosts = {0};
    struct examples examples = {0};
    const struct json *unchecked = json_get(source->batch, "unchecked");
    for (const struct json *item = json_first(unchecked); item; item = item->next) {
        const char *host = json_text(json_get(item, "host"));
        if (host && names_number(&hosts, host) == examples.count)
            add_example(&examples, "%.80s", host);
    }
    AUTO_FREE char *list = take_examples(&examples);
    if (examples.count > 0)
        note(report, "unchecked", "%s was resumed after a kill, and something may be left on %s",
             source->path, list);
}

static void note_source(struct report *report, const struct source *source)
{
    report->is_incomplete |= !source->id;
    if (!source->id)
        note(report, "no_plan", "%s comes with no readable batch.json, so results may be missing",
             source->path);
    note_unchecked(report, source);
    if (source->damaged > 0)
        note(report, "damaged", "%s has %zu damaged line%s, left out", source->path,
             source->damaged, plural(source->damaged));
    if (source->duplicates > 0)
        note(report, "duplicates", "%s repeats %zu result%s, counted once", source->path,
             source->duplicates, plural(source->duplicates));
    if (source->other_host)
        note(report, "machines", "%s has results from %s, which its machine.json does not describe",
             source->path, source->other_host);
}

/* NULL if it is not given. Sizes are rounded, since twin machines differ by a few pages. */
static char *describe_setting(const struct json *description, const char *key)
{
    const struct json *value = json_get(description, key);
    if (json_is(value, JSON_NUMBER) && text_equal(key, "memory_bytes"))
        return text_copy(amount_of(FIGURE_MEMORY, strtod(value->text, NULL)).text);
    if (json_is(value, JSON_TRUE) || json_is(value, JSON_FALSE))
        return text_copy(value->type == JSON_TRUE ? "yes" : "no");
    return value ? text_copy(value->text) : NULL;
}

static void note_difference(struct report *report, const char *key, bool of_machine)
{
    AUTO_NAMES values = {0};
    struct examples examples = {0};
    for (size_t i = 0; i < report->source_count; i++) {
        const struct source *source = &report->sources[i];
        AUTO_FREE char *value = describe_setting(of_machine ? source->machine : source->batch, key);
        if (value && names_number(&values, value) == examples.count)
            add_example(&examples, "%s in %s", value, source->path);
    }
    AUTO_FREE char *list = take_examples(&examples);
    if (examples.count > 1)
        note(report, of_machine ? "machines" : "settings", "the %s differ in %s: %s",
             of_machine ? "machines" : "batches", key, list);
}

/* For the ids that stand for several tallies, of other batches or else with other digests. */
void report_note_differences(struct report *report)
{
    static const char *const machine_keys[] = {
        "architecture", "cpu_model", "cpus",   "usable_cpus", "governor",
        "smt",          "kernel",    "system", "custody",     "memory_bytes"};
    for (size_t i = 0; i < COUNT_OF(machine_keys); i++)
        note_difference(report, machine_keys[i], true);
    note_difference(report, "jobs", false);
    note_difference(report, "pin", false);
}

static void note_variants(struct report *report, bool of_batches)
{
    struct examples examples = {0};
    size_t ids = 0;
    for (size_t first = 0, end = 1; first < report->tally_count; first = end++) {
        bool applies = false;
        for (; end < report->tally_count && report->tallies[end].variant > 1; end++)
            applies |= report->tallies[end].is_rerun == of_batches;
        ids += applies;
        for (size_t i = first; applies && i < end; i++) {
            const struct tally *tally = &report->tallies[i];
            const char *path = report->sources[tally->source].path;
            if (tally->origin)
                add_example(&examples, "%.80s in %s", tally->id, path);
            else
                add_example(&examples, "%.80s (variant %u) in %s", tally->id, tally->variant, path);
        }
    }
    AUTO_FREE char *list = take_examples(&examples);
    if (ids > 0 && of_batches)
        note(report, "batches",
             "%zu id%s ran in several batches, kept apart (custody compare compares two): %s", ids,
             plural(ids), list);
    else if (ids > 0)
        note(report, "variants", "%zu id%s ran with differing commands or options, kept apart: %s",
             ids, plural(ids), list);
}

static void note_count(struct report *report, size_t count, const char *noun, const char *what)
{
    struct examples examples = {0};
    size_t total = report->totals[count];
    for (size_t i = 0; i < report->tally_count; i++)
        if (report->tallies[i].counts[count] > 0)
            add_example(&examples, "%.80s", report->tallies[i].id);
    AUTO_FREE char *list = take_examples(&examples);
    if (total > 0)
        note(report, count_name(count), "%zu %s%s %s: %s", total, noun, plural(total), what, list);
}

static void note_figure(struct report *report, size_t figure)
{
    const struct texts *methods = &report->methods[figure].texts;
    size_t unmeasured = report->unmeasured[figure];
    struct examples examples = {0};
    for (size_t i = 0; i < methods->count; i++)
        add_example(&examples, "%s", methods->items[i]);
    AUTO_FREE char *list = take_examples(&examples);
    if (methods->count > 1)
        note(report, "methods", "%s was measured in different ways: %s",
             built_in_figures[figure].key, list);
    if (unmeasured > 0)
        note(report, "unmeasured", "%s was not measured in %zu passed result%s",
             built_in_figures[figure].key, unmeasured, plural(unmeasured));
}

static void note_lower_bounds(struct report *report)
{
    size_t trials = 0;
    for (size_t i = 0; i < report->tally_count; i++)
        trials += tally_summary(&report->tallies[i], FIGURE_MEMORY).is_lower_bound;
    if (trials > 0)
        note(report, "lower_bound",
             "the peak memory of %zu trial%s is a lower bound (≥), since no cgroup measured it",
             trials, plural(trials));
}

void report_take_notes(struct report *report)
{
    note_count(report, OUTCOME_UNVERIFIED, "result",
               "with an unverified release, so something may be left");
    note_count(report, COUNT_TAINTED, "result",
               "tainted by an earlier unverified release, and left out of the figures");
    note_batches(report);
    for (size_t i = 0; i < report->source_count; i++)
        note_source(report, &report->sources[i]);
    note_variants(report, true);
    note_variants(report, false);
    note_count(report, COUNT_FLAKY, "flaky result", "passed only on a retry");
    note_count(report, COUNT_RETRIES, "attempt", "retried, and not among the results");
    report_note_differences(report);
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++)
        note_figure(report, figure);
    note_lower_bounds(report);
    if (report->figures.left_out > 0)
        note(report, "too_many_metrics",
             "only the first %d names of metrics are reported, which leaves out %zu value%s",
             MOST_METRICS, report->figures.left_out, plural(report->figures.left_out));
}
