#include "supervisor/report/merge.h"

#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"

struct merger {
    struct report *report;
    uint32_t source;
    struct names runs;
    uint32_t *last_sources; /* for each run, the last source that had it */
    struct names trials;    /* numbered as the tallies are */
    uint32_t *first_trials; /* for each id */
    struct names files;
    int64_t stories_length;
};

static const char *text_of(const struct json *object, const char *key)
{
    const char *text = json_text(json_get(object, key));
    return text ? text : "";
}

static int64_t number_of(const struct json *object, const char *key)
{
    int64_t number = 0;
    json_integer(json_get(object, key), &number);
    return number;
}

enum novelty {
    RUN_NEW,
    RUN_IN_AN_EARLIER_SOURCE,
    RUN_IN_THIS_SOURCE
};

static enum novelty meet_run(struct merger *merger, const struct json *result)
{
    const char *run = text_of(result, "run");
    AUTO_FREE char *stand_in =
        *run ? NULL
             : text_format("%s %s %lld %lld %lld", text_of(result, "id"), text_of(result, "host"),
                           (long long)number_of(result, "started"),
                           (long long)number_of(result, "repeat"),
                           (long long)number_of(result, "attempt"));
    size_t known = merger->runs.texts.count;
    size_t number = names_number(&merger->runs, stand_in ? stand_in : run);
    enum novelty novelty = RUN_NEW;
    if (number == known)
        merger->last_sources = memory_grow(merger->last_sources, known, sizeof(uint32_t));
    else
        novelty = merger->last_sources[number] == merger->source ? RUN_IN_THIS_SOURCE
                                                                 : RUN_IN_AN_EARLIER_SOURCE;
    merger->last_sources[number] = merger->source;
    return novelty;
}

static struct tally *find_tally(struct merger *merger, const struct json *result)
{
    struct report *report = merger->report;
    size_t known_ids = report->ids.texts.count;
    size_t id = names_number(&report->ids, text_of(result, "id"));
    AUTO_FREE char *key = text_format("%zx %s", id, text_of(result, "digest"));
    size_t number = names_number(&merger->trials, key);
    if (number < report->tally_count)
        return &report->tallies[number];

    const char *file = report->sources[merger->source].file;
    report->tallies = memory_grow(report->tallies, report->tally_count++, sizeof(struct tally));
    struct tally *tally = &report->tallies[number];
    *tally = (struct tally){
        .id = report->ids.texts.items[id],
        .id_number = (uint32_t)id,
        .digest = text_copy(text_of(result, "digest")),
        .source = merger->source,
        .variant = (uint32_t)number, /* until number_variants() */
        .rank = (uint64_t)names_number(&merger->files, file ? file : "") << 32 |
                (uint32_t)number_of(result, "position"),
    };
    if (id == known_ids) {
        merger->first_trials = memory_grow(merger->first_trials, id, sizeof(uint32_t));
        merger->first_trials[id] = (uint32_t)number;
    }
    tally->rank = report->tallies[merger->first_trials[id]].rank;
    return tally;
}

static int keep_facts(struct merger *merger, const struct json *result, struct sample *sample,
                      struct error *error)
{
    const struct json *tail = json_get(json_get(result, "stderr"), "tail");
    const char *message = text_of(result, "message");
    AUTO_BUF facts = {0};
    result_add_cause(result, &facts);
    for (char *at = facts.data; (at = strchr(at, '\n'));)
        *at = ' ';
    buf_format(&facts, "\nrepeat %lld in %s\n", (long long)number_of(result, "repeat"),
               merger->report->sources[merger->source].path);
    for (const struct json *log = json_first(json_get(result, "logs")); log; log = log->next)
        if (log->key && json_text(log))
            buf_format(&facts, "%s: %s\n", log->key, log->text);
    if (*message)
        buf_format(&facts, "%s%s", message, message[strlen(message) - 1] == '\n' ? "" : "\n");
    if (json_is(tail, JSON_STRING) && tail->length > 0) {
        buf_add_byte(&facts, '\n');
        buf_add(&facts, tail->text, tail->length);
    }
    sample->facts_at = merger->stories_length;
    sample->facts_length = (uint32_t)facts.length;
    merger->stories_length += (int64_t)facts.length;
    int written = fd_write_all(merger->report->stories, facts.data, facts.length);
    return written < 0 ? error_set(error, -written, "cannot keep its failures in TMPDIR: %s",
                                   strerror(-written))
                       : 0;
}

void report_add_facts(const struct report *report, const struct sample *sample, struct buf *out)
{
    ssize_t count = pread(report->stories, buf_reserve(out, sample->facts_length),
                          sample->facts_length, sample->facts_at);
    buf_resize(out, out->length + (count > 0 ? (size_t)count : 0));
}

static void note_methods(struct report *report, const struct json *result,
                         const struct sample *sample)
{
    const struct json *methods = json_get(json_get(result, "usage"), "measured_by");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *method = text_of(methods, metrics[metric].method);
        if (sample_figure(sample, metric) < 0)
            report->unmeasured[metric] += sample->outcome == OUTCOME_PASSED && !sample->is_tainted;
        else if (*method)
            names_number(&report->methods[metric], method);
    }
}

static int take_result(void *context, const struct json *result, size_t line, struct error *error)
{
    (void)line;
    struct merger *merger = context;
    struct source *source = &merger->report->sources[merger->source];
    enum novelty novelty = meet_run(merger, result);
    source->results += novelty != RUN_IN_THIS_SOURCE;
    source->duplicates += novelty != RUN_NEW;
    if (novelty != RUN_NEW)
        return 0;
    const char *host = text_of(result, "host");
    if (source->machine && !source->other_host && *host &&
        !text_equal(host, text_of(source->machine, "host")))
        source->other_host = text_copy(host);
    struct sample *sample = tally_add_result(find_tally(merger, result), result);
    note_methods(merger->report, result, sample);
    return merger->report->stories >= 0 && sample->outcome != OUTCOME_PASSED
               ? keep_facts(merger, result, sample, error)
               : 0;
}

static int take_retry(void *context, const struct json *attempt, size_t line, struct error *error)
{
    (void)line;
    (void)error;
    if (meet_run(context, attempt) == RUN_NEW)
        tally_add_retry(find_tally(context, attempt), attempt);
    return 0;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->id_number != b->id_number)
        return a->id_number < b->id_number ? -1 : 1;
    return (a->variant > b->variant) - (a->variant < b->variant);
}

static void number_variants(struct tally *tallies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && tallies[i - 1].id == tallies[i].id)
            tallies[i].variant = tallies[i - 1].variant + 1;
        else
            tallies[i].variant = i + 1 < count && tallies[i + 1].id == tallies[i].id;
    }
}

int report_merge(struct report *report, const struct texts *paths, struct error *error)
{
    struct merger merger = {.report = report};
    int result = 0;
    report->sources = memory_new(paths->count * sizeof *report->sources);
    for (; merger.source < paths->count && result >= 0; merger.source++) {
        struct source *source = &report->sources[report->source_count++];
        source->path = paths->items[merger.source];
        result = source_read(source, take_result, take_retry, &merger, error);
    }
    names_free(&merger.runs);
    names_free(&merger.trials);
    names_free(&merger.files);
    free(merger.last_sources);
    free(merger.first_trials);

    if (report->tally_count > 0)
        qsort(report->tallies, report->tally_count, sizeof(struct tally), compare_tallies);
    number_variants(report->tallies, report->tally_count);
    for (size_t i = 0; i < report->tally_count; i++)
        for (size_t count = 0; count < COUNT_KINDS; count++)
            report->totals[count] += report->tallies[i].counts[count];
    return result;
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->source_count; i++)
        source_free(&report->sources[i]);
    for (size_t i = 0; i < report->tally_count; i++)
        tally_free(&report->tallies[i]);
    for (size_t i = 0; i < report->note_count; i++)
        free(report->notes[i].text);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        names_free(&report->methods[i]);
    free(report->sources);
    free(report->tallies);
    free(report->notes);
    names_free(&report->ids);
    fd_close(&report->stories);
}
