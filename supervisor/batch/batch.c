#include "supervisor/batch/batch.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/cgroup/delegation.h"
#include "helper/process/signals.h"
#include "helper/stream/say.h"
#include "supervisor/batch/leftovers.h"
#include "supervisor/batch/machine.h"
#include "supervisor/batch/pool.h"
#include "supervisor/outputs/spare.h"
#include "supervisor/run/setup.h"

#define EXIT_NOT_PASSED 1

/* How long a reader gets for the last lines of a batch that was interrupted. */
#define READER_TIMEOUT SECOND

static int refuse(const struct pool *pool, const struct error *error)
{
    say(pool->plan->secrets, "%s", error->text);
    return EXIT_USAGE;
}

/* A file of secrets may be a pipe, so it is read once for all trials. A parameter's variable is set
 * only in a trial, and is masked there. */
static int prepare(struct pool *pool, struct error *error)
{
    const struct options *options = pool->plan->options;
    AUTO_TEXTS variables = {0};
    for (size_t i = 0; i < options->redact_variables.count; i++)
        if (!environment_get(&options->batch.params, options->redact_variables.items[i]))
            texts_add(&variables, options->redact_variables.items[i]);
    struct options shared = *options;
    shared.redact_variables = variables;
    struct run probe = {.options = &shared, .secrets = pool->plan->secrets};
    int result = setup_gather_secrets(&probe, error);
    pool->secrets = probe.secret_values;
    if (result < 0 || process_check_proc(error) < 0)
        return -EINVAL;
    return options->owner ? owner_find(&pool->owner, options->owner, error) : 0;
}

static int open_results(struct pool *pool, struct error *error)
{
    const struct batch_options *options = &pool->plan->options->batch;
    struct folder *folder = pool->folder;
    pool->cpus = options->pin ? memory_new((size_t)options->jobs * sizeof *pool->cpus) : NULL;
    if ((pool->cpus && machine_divide(pool->cpus, (size_t)options->jobs, error) < 0) ||
        folder_open(folder, pool->plan, error) < 0)
        return -EINVAL;
    /* First, so that even a resume that is refused leaves nothing running. */
    pool->is_tainted = folder->earlier_state && !leftovers_resume(folder, pool->plan->secrets);
    if (folder->results.length > 0 && plan_resume(pool->plan, &folder->results, error) < 0)
        return error_set(error, EINVAL, "cannot resume %s/" RESULTS_FILE ": %s", folder->shown,
                         error->text);
    fd_close(&pool->plan->index.fd);
    return 0;
}

static int conclude(struct pool *pool)
{
    const struct plan *plan = pool->plan;
    int64_t missing = plan->total - plan_finished(plan);
    AUTO_FREE char *counts = display_counts(plan);
    if (missing > 0)
        display_say(&pool->display, "%s, %lld not finished; results in %s (go on with --resume)",
                    counts, (long long)missing, pool->folder->shown);
    else if (!plan->options->quiet)
        display_say(&pool->display, "%s; results in %s", counts, pool->folder->shown);
    display_close(&pool->display, pool->signals,
                  pool->interrupt.type ? clock_after(READER_TIMEOUT) : NEVER);
    if (pool->has_failed)
        return EXIT_USAGE;
    if (pool->is_tainted)
        return EXIT_UNVERIFIED;
    delegation_step_back();
    /* A shell's loop stops only for a command that died of its Ctrl-C. */
    if (pool->interrupt.flag && pool->interrupt.value == SIGINT)
        signals_suffer(getpid(), SIGINT);
    if (pool->interrupt.type)
        return 128 + pool->interrupt.value;
    return plan->counts[OUTCOME_PASSED] == plan->total ? EXIT_SUCCESS : EXIT_NOT_PASSED;
}

static int carry_out(struct pool *pool)
{
    struct error error;
    if (prepare(pool, &error) < 0)
        return refuse(pool, &error);
    if (!plan_make(pool->plan))
        return EXIT_USAGE;
    if (open_results(pool, &error) < 0)
        return refuse(pool, &error);
    if (pool->is_tainted && !pool->plan->options->batch.keep_going)
        return EXIT_UNVERIFIED;
    if (folder_describe(pool->folder, pool->plan, &error) < 0 ||
        (pool->signals = signals_capture(&error)) < 0 ||
        folder_mark_running(pool->folder, &error) < 0)
        return refuse(pool, &error);
    const struct numbers *passed = pool->requests.passed = &pool->plan->options->passed_signals;
    for (size_t i = 0; i < passed->count; i++)
        signals_capture_also(pool->signals, passed->items[i]);
    display_open(&pool->display, pool->plan);
    pool_work(pool);
    spare_remove_all(pool->folder->path);
    folder_mark_ended(pool->folder);
    return conclude(pool);
}

int batch_run(const struct options *options)
{
    struct plan plan = {.options = options, .secrets = secrets_new(), .index.fd = -1};
    struct folder folder = {.results.fd = -1, .attempts.fd = -1};
    AUTO_FREE struct pool *pool = memory_new(sizeof *pool);
    pool->plan = &plan;
    pool->folder = &folder;
    pool->owner = NO_OWNER;
    /* A file past its limit is a full disk, to be reported. */
    signal(SIGXFSZ, SIG_IGN);
    int status = carry_out(pool);
    texts_free(&pool->secrets);
    free(pool->cpus);
    folder_close(&folder);
    plan_free(&plan);
    secrets_free(plan.secrets);
    return status;
}
