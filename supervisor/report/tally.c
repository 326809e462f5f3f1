#include "supervisor/report/tally.h"

#include <string.h>

#define MOST_NAMES 3
#define LARGEST_FIGURE 1e18
#define LONGEST_REASON 300

/* An outlier is this many interquartile ranges outside the quartiles (Tukey's outer fences), and
 * this share of the median away from it. */
#define OUTLIER_RANGES 3
#define OUTLIER_SHARE 0.2

const size_t shown_counts[] = {COUNT_RESULTS, OUTCOME_PASSED,     OUTCOME_FAILED, OUTCOME_TIMEOUT,
                               OUTCOME_LIMIT, OUTCOME_UNVERIFIED, COUNT_LEAKED};

const char *count_name(size_t count)
{
    static const char *const others[COUNT_KINDS - OUTCOME_COUNT] = {
        "leaked", "tainted", "flaky", "retries", "leaked_retries", "results"};
    return count < OUTCOME_COUNT ? outcome_names[count] : others[count - OUTCOME_COUNT];
}

static double read_number(const struct json *number)
{
    double value = json_is(number, JSON_NUMBER) ? strtod(number->text, NULL) : UNMEASURED;
    return value == 0 ? 0 : value; /* not -0 */
}

static void read_usage(struct sample *sample, const struct json *usage)
{
    const char *method = json_text(json_get(json_get(usage, "measured_by"), "peak_memory"));
    for (size_t figure = 0; figure < BUILT_IN_FIGURES; figure++) {
        double value = read_number(json_get(usage, built_in_figures[figure].key));
        sample->figures[figure] = value >= 0 && value < LARGEST_FIGURE ? value : UNMEASURED;
    }
    sample->has_memory_floor = method && !text_after(method, "cgroup");
}

static int compare_metrics(const void *left, const void *right)
{
    const struct metric *a = left;
    const struct metric *b = right;
    return (a->figure > b->figure) - (a->figure < b->figure);
}

static void read_metrics(struct sample *sample, const struct json *metrics, struct figures *figures)
{
    if (!json_first(metrics))
        return;
    size_t most = metrics->length < MOST_METRICS ? metrics->length : MOST_METRICS;
    sample->metrics = memory_new(most * sizeof *sample->metrics);
    for (const struct json *member = json_first(metrics); member; member = member->next) {
        struct metric metric = {.value = read_number(member)};
        if (json_key(member) && is_measured(metric.value) &&
            figures_add_metric(figures, member->key, &metric.figure))
            sample->metrics[sample->metric_count++] = metric;
    }
    qsort(sample->metrics, sample->metric_count, sizeof *sample->metrics, compare_metrics);
}

static bool has_figures(const struct sample *sample)
{
    return sample->outcome == OUTCOME_PASSED && !sample->is_tainted;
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

/* The last line of custody's own message, if the command did not fail by itself: it never started,
 * or its setup or its metrics were at fault. Returns whether there was one. */
static bool add_own_reason(const struct json *result, struct buf *out)
{
    const char *message = json_text(json_get(result, "message"));
    int64_t code = 0;
    json_integer(json_get(result, "exit_code"), &code);
    if (!message || code != 0 || json_is(json_get(result, "signal"), JSON_NUMBER))
        return false;
    AUTO_FREE char *lines = text_trimmed(message, " \n");
    const char *last = strrchr(lines, '\n') ? strrchr(lines, '\n') + 1 : lines;
    const char *words = text_after(last, "custody: ");
    buf_format(out, "%.*s", LONGEST_REASON, words ? words : last);
    return *last;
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
    else if (add_own_reason(result, out))
        return;
    else if (ending && !text_equal(ending, "exit"))
        buf_format(out, "ended by %.40s", ending);
    else if (json_integer(json_get(result, "signal"), &number))
        buf_format(out, "signal %lld", (long long)number);
    else if (json_integer(json_get(result, "exit_status"), &number))
        buf_format(out, "exit %lld", (long long)number);
    else
        buf_add_text(out, "failed");
}

struct sample *tally_add_result(struct tally *tally, const struct json *result,
                                struct figures *figures)
{
    int64_t attempt = 1;
    json_integer(json_get(result, "attempt"), &attempt);
    /* Not memory_grow(), which starts with room for several: many trials have only one result. */
    size_t count = tally->counts[COUNT_RESULTS];
    if ((count & (count - 1)) == 0)
        tally->samples =
            memory_resize(tally->samples, count ? count * 2 : 1, sizeof(struct sample));
    struct sample *sample = &tally->samples[tally->counts[COUNT_RESULTS]++];
    *sample = (struct sample){.outcome = result_outcome(result),
                              .is_tainted = json_is(json_get(result, "tainted"), JSON_TRUE)};
    sample->is_flaky = sample->outcome == OUTCOME_PASSED && attempt > 1;
    read_usage(sample, json_get(result, "usage"));
    if (has_figures(sample))
        read_metrics(sample, json_get(result, "metrics"), figures);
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
    for (size_t i = 0; i < tally->counts[COUNT_RESULTS]; i++)
        if (has_figures(&tally->samples[i]))
            free(tally->samples[i].metrics);
    free(tally->leaks);
    free(tally->params);
    free(tally->command);
    free(tally->samples);
    free(tally->digest);
    free(tally->cause);
}

const char *tally_param(const struct tally *tally, const char *name)
{
    for (size_t i = 0; i < tally->param_count; i++)
        if (text_equal(tally->params[i].name, name))
            return tally->params[i].value;
    return NULL;
}

double sample_figure(const struct sample *sample, size_t figure)
{
    if (figure < BUILT_IN_FIGURES)
        return has_figures(sample) ? sample->figures[figure] : UNMEASURED;
    if (sample->metric_count == 0)
        return UNMEASURED;
    const struct metric *metric = bsearch(&(struct metric){.figure = figure}, sample->metrics,
                                          sample->metric_count, sizeof *metric, compare_metrics);
    return metric ? metric->value : UNMEASURED;
}

double *tally_values(const struct tally *tally, size_t figure, size_t *count)
{
    double *values = memory_new((tally->counts[COUNT_RESULTS] + 1) * sizeof *values);
    *count = 0;
    for (size_t i = 0; i < tally->counts[COUNT_RESULTS]; i++) {
        double value = sample_figure(&tally->samples[i], figure);
        if (is_measured(value))
            values[(*count)++] = value;
    }
    return values;
}

bool is_outlier(const struct summary *summary, size_t figure, double value)
{
    const double *of = summary->of;
    double reach = OUTLIER_RANGES * of[STATISTIC_IQR];
    double distance = fabs(value - of[STATISTIC_MEDIAN]);
    return summary->count >= OUTLIER_LEAST_COUNT &&
           (value < of[STATISTIC_Q1] - reach || value > of[STATISTIC_Q3] + reach) &&
           distance > OUTLIER_SHARE * fabs(of[STATISTIC_MEDIAN]) &&
           (figure >= BUILT_IN_FIGURES || distance > built_in_figures[figure].jitter);
}

struct summary tally_summary(const struct tally *tally, size_t figure)
{
    size_t count;
    AUTO_FREE double *values = tally_values(tally, figure, &count);
    struct summary summary = summarize(values, count);
    for (size_t i = 0; i < count; i++)
        summary.outliers += is_outlier(&summary, figure, values[i]);
    for (size_t i = 0; figure == FIGURE_MEMORY && i < tally->counts[COUNT_RESULTS]; i++)
        summary.is_lower_bound |= tally->samples[i].has_memory_floor &&
                                  is_measured(sample_figure(&tally->samples[i], figure));
    return summary;
}
