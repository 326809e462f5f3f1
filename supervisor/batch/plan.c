#include "supervisor/batch/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/units.h"
#include "helper/stream/say.h"
#include "supervisor/batch/spec.h"
#include "supervisor/run/setup.h"
#include "teardown/resource/masking.h"

#define MOST_ERRORS_SHOWN 20
#define REMEMBERED 64
#define OWN_DESCRIPTORS 20 /* beside one for each slot */

struct checker {
    struct plan *plan;
    struct template template; /* of the trial that is being checked */
    unsigned commands;        /* of the trials */
    /* Completing options can mean running a plugin, so the same ones are not completed again. */
    uint64_t completed[REMEMBERED];
};

/* Slurm counts from where it is told, and Kubernetes from 0. So 0 is another name for N. */
static int read_shard(struct plan *plan, const char *text, struct error *error)
{
    AUTO_FREE char *first = text_copy_bytes(text, strcspn(text, "/"));
    const char *second = text_after(text + strlen(first), "/");
    int64_t shard = 0;
    int64_t shards = 0;
    if (!second || !parse_number(second, 1, INPUT_MAX_TRIALS, &shards) ||
        !parse_number(first, 0, shards, &shard))
        return error_set(error, EINVAL, "--shard needs I/N, with I from 0 or 1 up to N, not '%s'",
                         text);
    plan->shard = (uint32_t)(shard ? shard : shards);
    plan->shards = (uint32_t)shards;
    return 0;
}

static int check_options(struct plan *plan, struct error *error)
{
    const struct batch_options *batch = &plan->options->batch;
    if (!!batch->helper + !!batch->stack + !!batch->agentenv + !!batch->sandbox > 1)
        return error_set(error, EINVAL,
                         "give only one of --helper, --stack, --agentenv and --sandbox");
    if (batch->resume && !batch->out)
        return error_set(error, EINVAL, "--resume needs --out, the folder of the results so far");
    if (batch->jobs > PLAN_MAX_JOBS)
        return error_set(error, EINVAL, "--jobs can be at most %d", PLAN_MAX_JOBS);
    if (batch->jobs + OWN_DESCRIPTORS > sysconf(_SC_OPEN_MAX))
        return error_set(error, EMFILE, "--jobs %lld needs `ulimit -n` to be %lld or more",
                         (long long)batch->jobs, (long long)batch->jobs + OWN_DESCRIPTORS);
    AUTO_PARAMS params = {0};
    if (params_read(&params, &batch->params, NULL, error) < 0)
        return -EINVAL;
    return read_shard(plan, batch->shard ? batch->shard : "1/1", error);
}

static int check_trial(struct checker *checker, const struct entry *entry, struct spec *spec,
                       struct error *error)
{
    struct plan *plan = checker->plan;
    if ((entry->combination == 0 &&
         input_template(&plan->input, entry, &checker->template, error) < 0) ||
        spec_make(spec, plan->options, &checker->template, entry, error) < 0)
        return -EINVAL;
    checker->commands |= spec->options.command;
    for (size_t i = 0; i < spec->options.kept_fds.count; i++)
        if (!numbers_contain(&plan->kept_fds, spec->options.kept_fds.items[i]))
            numbers_add(&plan->kept_fds, spec->options.kept_fds.items[i]);
    struct indexed trial = {spec->id_hash, spec->hash, entry->ordinal, entry->line};
    int result = index_add(&plan->index, &trial, error);
    if (result > 0 && entry->ordinal - trial.ordinal <= entry->combination)
        return error_set(error, EEXIST,
                         "duplicate id \"%s\": a parameter has a value twice, or two combinations "
                         "of values give the same id",
                         spec->id);
    if (result > 0)
        return error_set(error, EEXIST, "duplicate id \"%s\": line %u has it too", spec->id,
                         trial.line);
    uint64_t *known = &checker->completed[spec->options_hash % REMEMBERED];
    if (result == 0 && *known != spec->options_hash)
        result = spec_complete(spec, 0, 1, error);
    if (result == 0 && *known != spec->options_hash)
        result = setup_check_names(&spec->options, error);
    if (result == 0)
        *known = spec->options_hash;
    return result;
}

static int check_defaults_are_used(const struct checker *checker, struct error *error)
{
    const struct texts *given = &checker->plan->options->given;
    for (size_t i = 0; i < given->count; i++) {
        const char *name = given->items[i];
        if (spec_is_default(name) && option_find(COMMANDS_SUPERVISING, name) &&
            !option_find(checker->commands, name))
            return error_set(error, EINVAL, "--%s is for trials with %s, and there is none", name,
                             option_find(COMMAND_SANDBOX, name)  ? "a --sandbox"
                             : option_find(COMMAND_HELPER, name) ? "a --helper"
                                                                 : "--agentenv");
    }
    return 0;
}

/* Masked by the batch's secrets, and by the line's own. */
static void say_fault(const struct plan *plan, const struct spec *spec, unsigned line,
                      const struct error *error)
{
    AUTO_FREE char *text = text_format("%s, line %u: %s", plan->input.name, line, error->text);
    AUTO_FREE char *masked = masked_copy(plan->secrets, text);
    setup_say_masked(&spec->options, masked);
}

static bool check_trials(struct plan *plan)
{
    struct checker checker = {.plan = plan};
    struct entry entry = {0};
    struct error error;
    struct error last = {0};
    int errors = 0;
    int result = 0;
    while (errors < MOST_ERRORS_SHOWN && (result = input_next(&plan->input, &entry, &error)) > 0) {
        AUTO_SPEC spec = {0};
        if (check_trial(&checker, &entry, &spec, &error) == 0)
            continue;
        /* A fault in the defaults is every line's. */
        if (!text_equal(error.text, last.text) || plan->input.is_json)
            say_fault(plan, &spec, entry.line, &error);
        last = error;
        errors++;
        input_skip_template(&entry);
    }
    template_free(&checker.template);
    if (result < 0 || (errors == 0 && check_defaults_are_used(&checker, &error) < 0)) {
        say(plan->secrets, "%s", error.text);
        return false;
    }
    return errors == 0;
}

static int prepare(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    plan->input.params = &options->batch.params;
    if (check_options(plan, error) < 0 ||
        input_read(&plan->input, options->arguments.items[0], error) < 0)
        return -EINVAL;
    if (plan->input.count * options->batch.repeat > PLAN_MAX_RESULTS)
        return error_set(error, EINVAL, "trials times --repeat can be at most %d",
                         PLAN_MAX_RESULTS);
    plan->total =
        (plan->input.count + plan->shards - plan->shard) / plan->shards * options->batch.repeat;
    return index_open(&plan->index, plan->input.count, error);
}

bool plan_make(struct plan *plan)
{
    struct error error;
    if (prepare(plan, &error) == 0)
        return check_trials(plan);
    say(plan->secrets, "%s", error.text);
    return false;
}

static size_t bit_of(const struct plan *plan, uint32_t ordinal, uint32_t repeat)
{
    return (size_t)(ordinal - 1) * (size_t)plan->options->batch.repeat + repeat - 1;
}

static bool is_planned(const struct plan *plan, uint32_t ordinal, int64_t repeat)
{
    return ordinal % plan->shards == plan->shard % plan->shards &&
           repeat <= plan->options->batch.repeat;
}

bool plan_wants(const struct plan *plan, uint32_t ordinal, uint32_t repeat)
{
    size_t bit = bit_of(plan, ordinal, repeat);
    return is_planned(plan, ordinal, repeat) && !(plan->done && plan->done[bit / 8] >> bit % 8 & 1);
}

char *plan_digest(uint64_t id_hash, uint64_t hash)
{
    return text_format("%016" PRIx64 "-%016" PRIx64, id_hash, hash);
}

static int take_result(void *context, const struct json *result, size_t line, struct error *error)
{
    struct plan *plan = context;
    const char *id = json_text(json_get(result, "id"));
    const char *digest = json_text(json_get(result, "digest"));
    int64_t repeat = 0;
    if (!digest || !json_integer(json_get(result, "repeat"), &repeat) || repeat < 1)
        return error_set(error, EINVAL, "line %zu has no digest, or no repeat", line);
    struct indexed trial = {.id_hash = strtoull(digest, NULL, 16)};
    int found = index_find(&plan->index, &trial, error);
    AUTO_FREE char *now = plan_digest(trial.id_hash, trial.hash);
    if (found == 0)
        return error_set(error, ESTALE,
                         "it has a result for the trial \"%s\", which %s no longer has (put it "
                         "back, or use another --out)",
                         id, plan->input.name);
    if (found > 0 && !text_equal(digest, now))
        return error_set(
            error, ESTALE,
            "the trial \"%s\" (%s, line %u) has changed since its result: its command or "
            "its options differ (give those of before, or use another --out)",
            id, plan->input.name, trial.line);
    if (found > 0 && !is_planned(plan, trial.ordinal, repeat)) {
        plan->surplus++;
    } else if (found > 0 && plan_wants(plan, trial.ordinal, (uint32_t)repeat)) {
        size_t bit = bit_of(plan, trial.ordinal, (uint32_t)repeat);
        plan->done[bit / 8] |= (unsigned char)(1U << bit % 8);
        plan->counts[result_outcome(result)]++;
    }
    return found;
}

int plan_resume(struct plan *plan, struct results *results, struct error *error)
{
    struct results_reading reading = {.each = take_result, .context = plan};
    plan->done = memory_new(bit_of(plan, plan->input.count + 1, 1) / 8 + 1);
    if (results_read(results->fd, &reading, error) < 0)
        return -EINVAL;
    if (reading.damaged > 0)
        say(NULL, "%zu lines of " RESULTS_FILE " are damaged, and count for nothing",
            reading.damaged);
    results->length = reading.end;
    if (ftruncate(results->fd, reading.end) < 0)
        return error_from_errno(error, "cannot cut off its torn end");
    if (results_end_line(results) < 0)
        return error_from_errno(error, "cannot end its last line");
    return 0;
}

int64_t plan_finished(const struct plan *plan)
{
    int64_t finished = 0;
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        finished += plan->counts[i];
    return finished;
}

void plan_free(struct plan *plan)
{
    input_close(&plan->input);
    fd_close(&plan->index.fd);
    numbers_free(&plan->kept_fds);
    free(plan->done);
}
