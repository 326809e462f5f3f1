#include "supervisor/report/merge.h"

#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/report/last_output.h"
#include "supervisor/report/pooling.h"
#include "supervisor/report/ranking.h"

struct merger {
    struct report *report;
    uint32_t source;
    struct names runs;
    uint32_t *last_sources; /* for each run, the last source that had it */
    struct pooling pooling;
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

static void add_tail(const struct json *result, const char *stream, struct buf *facts)
{
    const struct json *tail = json_get(json_get(result, stream), "tail");
    if (!json_is(tail, JSON_STRING) || tail->length == 0)
        return;
    buf_format(facts, "%s\nThe end of %s:\n", facts->data[facts->length - 1] == '\n' ? "" : "\n",
               stream);
    buf_add(facts, tail->text, tail->length);
}

static int keep_facts(struct merger *merger, const struct json *result, struct sample *sample,
                      struct error *error)
{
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
    add_tail(result, "stdout", &facts);
    add_tail(result, "command_stderr", &facts);
    add_tail(result, "stderr", &facts);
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
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        const char *method = text_of(methods, built_in_figures[figure].method);
        if (!is_measured(sample_figure(sample, figure)))
            report->unmeasured[figure] += sample->outcome == OUTCOME_PASSED && !sample->is_tainted;
        else if (*method)
            names_number(&report->methods[figure], method);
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
    struct tally *tally = pooling_find(&merger->pooling, result, false);
    struct sample *sample = tally_add_result(tally, result, &merger->report->figures);
    note_methods(merger->report, result, sample);
    if (sample->outcome == OUTCOME_PASSED)
        return 0;
    last_output_keep(merger->report, tally, result);
    return merger->report->stories >= 0 ? keep_facts(merger, result, sample, error) : 0;
}

static int take_retry(void *context, const struct json *attempt, size_t line, struct error *error)
{
    (void)line;
    (void)error;
    struct merger *merger = context;
    if (meet_run(merger, attempt) == RUN_NEW)
        tally_add_retry(pooling_find(&merger->pooling, attempt, true), attempt);
    return 0;
}

int report_merge(struct report *report, const struct texts *paths, struct error *error)
{
    struct merger merger = {.report = report, .pooling.report = report};
    int result = 0;
    report->sources = memory_new(paths->count * sizeof *report->sources);
    for (; merger.source < paths->count && result >= 0; merger.source++) {
        struct source *source = &report->sources[report->source_count++];
        source->path = paths->items[merger.source];
        result = source_read(source, take_result, take_retry, &merger, error);
    }
    names_free(&merger.runs);
    free(merger.last_sources);
    pooling_finish(&merger.pooling);
    report_rank(report);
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
    for (size_t i = 0; i < BUILT_IN_FIGURES; i++)
        names_free(&report->methods[i]);
    free(report->sources);
    free(report->tallies);
    free(report->notes);
    free(report->ranking);
    names_free(&report->figures.metrics);
    names_free(&report->ids);
    names_free(&report->param_names);
    names_free(&report->words);
    texts_free(&report->last_outputs);
    fd_close(&report->stories);
}
