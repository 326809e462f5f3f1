#include "supervisor/report/tally.h"

#include <string.h>

#define MOST_NAMES 3
#define LARGEST_FIGURE 1e18
#define LONGEST_REASON 300

const struct metric_name metrics[] = {
    {"wall_ms", "wall", "Wall time"},
    {"cpu_ms", "cpu", "CPU time"},
    {"peak_memory_bytes", "peak_memory", "Peak memory"},
};

const size_t shown_counts[] = {COUNT_RESULTS, OUTCOME_PASSED,     OUTCOME_FAILED, OUTCOME_TIMEOUT,
                               OUTCOME_LIMIT, OUTCOME_UNVERIFIED, COUNT_LEAKED};

const char *count_name(size_t count)
{
    static const char *const others[COUNT_KINDS - OUTCOME_COUNT] = {
        "leaked", "tainted", "flaky", "retries", "leaked_retries", "results"};
    return count < OUTCOME_COUNT ? outcome_names[count] : others[count - OUTCOME_COUNT];
}

static double read_figure(const struct json *value)
{
    double figure = json_is(value, JSON_NUMBER) ? strtod(value->text, NULL) : UNMEASURED;
    if (figure == 0)
        return 0; /* not -0 */
    return figure > 0 && figure < LARGEST_FIGURE ? figure : UNMEASURED;
}

static struct leak *find_leak(struct tally *tally, const char *kind)
{
    for (size_t i = 0; i < tally->leak_count; i++)
        if (text_equal(tally->leaks[i].kind, kind))
            return &tally->leaks[i];
    tally->leaks = memory_resize(tally->leaks, tally->leak_count + 1, sizeof *tally->leaks);
    tally->leaks[tally->leak_count] = (struct leak){.kind = text_copy(kind)};
    return &tally->leaks[tally->leak_count++];
}

static void add_names(struct leak *leak, const struct json *resources)
{
    for (const struct json *resource = json_first(resources);
         resource && leak->names.count < MOST_NAMES; resource = resource->next) {
        const char *name = json_text(json_get(resource, "name"));
        name = name ? name : json_text(json_get(resource, "id"));
        if (name && text_equal(json_text(json_get(resource, "kind")), leak->kind) &&
            text_equal(json_text(json_get(resource, "state")), "removed") &&
            !texts_contain(&leak->names, name))
            texts_add(&leak->names, name);
    }
}

/* Returns whether there were any. */
static bool add_leaks(struct tally *tally, const struct json *result)
{
    bool leaked = false;
    for (const struct json *kind = json_first(json_get(result, "leaks")); kind; kind = kind->next) {
        int64_t count = 0;
        if (!kind->key || !json_integer(kind, &count) || count < 1 || count > INT32_MAX)
            continue;
        struct leak *leak = find_leak(tally, kind->key);
        leak->count += count;
        add_names(leak, json_get(json_get(result, "release"), "resources"));
        leaked = true;
    }
    return leaked;
}

void result_add_cause(const struct json *result, struct buf *out)
{
    enum result_outcome outcome = result_outcome(result);
    const char *limit = json_text(json_get(result, "limit"));
    const char *ending = json_text(json_get(result, "ended_by"));
    const char *reason = json_text(json_get(json_get(result, "release"), "reason"));
    int64_t number = 0;
    if (outcome == OUTCOME_UNVERIFIED)
        buf_format(out, "not verified: %.*s", LONGEST_REASON, reason ? reason : "no reason given");
    else if (outcome == OUTCOME_TIMEOUT)
        buf_add_text(out, "timed out");
    else if (outcome == OUTCOME_LIMIT)
        buf_format(out, "hit %s%.40s limit", limit ? "the " : "a", limit ? limit : "");
    else if (ending && !text_equal(ending, "exit"))
        buf_format(out, "ended by %.40s", ending);
    else if (json_integer(json_get(result, "signal"), &number))
        buf_format(out, "signal %lld", (long long)number);
    else if (json_integer(json_get(result, "exit_status"), &number))
        buf_format(out, "exit %lld", (long long)number);
    else
        buf_add_text(out, "failed");
}

struct sample *tally_add_result(struct tally *tally, const struct json *result)
{
    int64_t attempt = 1;
    json_integer(json_get(result, "attempt"), &attempt);
    tally->samples =
        memory_grow(tally->samples, tally->counts[COUNT_RESULTS], sizeof *tally->samples);
    struct sample *sample = &tally->samples[tally->counts[COUNT_RESULTS]++];
    *sample = (struct sample){.outcome = result_outcome(result),
                              .is_tainted = json_is(json_get(result, "tainted"), JSON_TRUE)};
    sample->is_flaky = sample->outcome == OUTCOME_PASSED && attempt > 1;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        sample->figures[i] = read_figure(json_get(json_get(result, "usage"), metrics[i].key));
    tally->counts[sample->outcome]++;
    tally->counts[COUNT_TAINTED] += sample->is_tainted;
    tally->counts[COUNT_FLAKY] += sample->is_flaky;
    tally->counts[COUNT_LEAKED] += add_leaks(tally, result);
    if (sample->outcome != OUTCOME_PASSED && !tally->cause) {
        AUTO_BUF cause = {0};
        result_add_cause(result, &cause);
        tally->cause = text_copy(buf_text(&cause));
    }
    return sample;
}

void tally_add_retry(struct tally *tally, const struct json *attempt)
{
    tally->counts[COUNT_RETRIES]++;
    tally->counts[COUNT_LEAKED_RETRIES] += add_leaks(tally, attempt);
}

void tally_free(struct tally *tally)
{
    for (size_t i = 0; i < tally->leak_count; i++) {
        free(tally->leaks[i].kind);
        texts_free(&tally->leaks[i].names);
    }
    free(tally->leaks);
    free(tally->samples);
    free(tally->digest);
    free(tally->cause);
}

double sample_figure(const struct sample *sample, enum metric metric)
{
    return sample->outcome == OUTCOME_PASSED && !sample->is_tainted ? sample->figures[metric]
                                                                    : UNMEASURED;
}

struct summary tally_summary(const struct tally *tally, enum metric metric)
{
    AUTO_FREE double *values = memory_new((tally->counts[COUNT_RESULTS] + 1) * sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < tally->counts[COUNT_RESULTS]; i++) {
        values[count] = sample_figure(&tally->samples[i], metric);
        count += values[count] >= 0;
    }
    return summarize(values, count);
}
