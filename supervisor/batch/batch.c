#include "supervisor/batch/batch.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/cgroup/delegation.h"
#include "helper/process/signals.h"
#include "helper/stream/say.h"
#include "supervisor/batch/leftovers.h"
#include "supervisor/batch/machine.h"
#include "supervisor/batch/pool.h"
#include "supervisor/run/setup.h"

#define EXIT_NOT_PASSED 1

/* How long a reader gets for the last lines of a batch that was interrupted. */
#define READER_PATIENCE SECOND

static int refuse(const struct crew *crew, const struct error *error)
{
    say(crew->plan->secrets, "%s", error->text);
    return EXIT_USAGE;
}

/* A file of secrets may be a pipe, so it is read once for all trials. */
static int prepare(struct crew *crew, struct error *error)
{
    const struct options *options = crew->plan->options;
    struct run nobody = {.options = options, .secrets = crew->plan->secrets};
    int result = setup_gather_secrets(&nobody, error);
    crew->secrets = nobody.secret_values;
    if (result < 0 || process_check_proc(error) < 0)
        return -EINVAL;
    return options->owner ? owner_find(&crew->owner, options->owner, error) : 0;
}

static int open_results(struct crew *crew, struct error *error)
{
    const struct batch_options *options = &crew->plan->options->batch;
    struct folder *folder = crew->folder;
    crew->cpus = options->pin ? memory_new((size_t)options->jobs * sizeof *crew->cpus) : NULL;
    if ((crew->cpus && machine_divide(crew->cpus, (size_t)options->jobs, error) < 0) ||
        folder_open(folder, crew->plan, error) < 0)
        return -EINVAL;
    /* First, so that even a resume that is refused leaves nothing running. */
    crew->is_tainted = folder->earlier_state &&
                       !leftovers_sweep(folder->earlier_state, folder->id, crew->plan->secrets);
    if (folder->results.length > 0 && plan_resume(crew->plan, &folder->results, error) < 0)
        return error_set(error, EINVAL, "cannot resume %s/" RESULTS_FILE ": %s", folder->shown,
                         error->text);
    fd_close(&crew->plan->index.fd);
    return 0;
}

static int conclude(struct crew *crew)
{
    const struct plan *plan = crew->plan;
    int64_t missing = plan->total - plan_finished(plan);
    AUTO_FREE char *counts = display_counts(plan);
    if (missing > 0)
        display_say(&crew->display, "%s, %lld not finished; results in %s (go on with --resume)",
                    counts, (long long)missing, crew->folder->shown);
    else if (!plan->options->quiet)
        display_say(&crew->display, "%s; results in %s", counts, crew->folder->shown);
    display_close(&crew->display, crew->signals,
                  crew->interrupt.type ? clock_after(READER_PATIENCE) : NEVER);
    if (crew->has_failed)
        return EXIT_USAGE;
    if (crew->is_tainted)
        return EXIT_UNVERIFIED;
    delegation_step_back();
    /* A shell's loop stops only for a command that died of its Ctrl-C. */
    if (crew->interrupt.flag && crew->interrupt.value == SIGINT)
        signals_suffer(getpid(), SIGINT);
    if (crew->interrupt.type)
        return 128 + crew->interrupt.value;
    return plan->counts[OUTCOME_PASSED] == plan->total ? EXIT_SUCCESS : EXIT_NOT_PASSED;
}

static int carry_out(struct crew *crew)
{
    struct error error;
    if (prepare(crew, &error) < 0)
        return refuse(crew, &error);
    if (!plan_make(crew->plan))
        return EXIT_USAGE;
    if (open_results(crew, &error) < 0)
        return refuse(crew, &error);
    if (crew->is_tainted && !crew->plan->options->batch.keep_going)
        return EXIT_UNVERIFIED;
    if (folder_describe(crew->folder, crew->plan, &error) < 0 ||
        (crew->signals = signals_capture(&error)) < 0)
        return refuse(crew, &error);
    const struct numbers *passed = crew->requests.passed = &crew->plan->options->passed_signals;
    for (size_t i = 0; i < passed->count; i++)
        signals_capture_also(crew->signals, passed->items[i]);
    display_open(&crew->display, crew->plan);
    crew_work(crew);
    return conclude(crew);
}

int batch_run(const struct options *options)
{
    struct plan plan = {.options = options, .secrets = secrets_new(), .index.fd = -1};
    struct folder folder = {.results.fd = -1, .attempts.fd = -1};
    AUTO_FREE struct crew *crew = memory_new(sizeof *crew);
    crew->plan = &plan;
    crew->folder = &folder;
    crew->owner = NO_OWNER;
    /* A file past its limit is a full disk, to be reported. */
    signal(SIGXFSZ, SIG_IGN);
    int status = carry_out(crew);
    texts_free(&crew->secrets);
    free(crew->cpus);
    folder_close(&folder);
    plan_free(&plan);
    secrets_free(plan.secrets);
    return status;
}
