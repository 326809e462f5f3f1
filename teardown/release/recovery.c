#include "teardown/release/recovery.h"

#include <errno.h>

#include "helper/stream/say.h"
#include "teardown/resource/summary.h"

#define RETRY_INTERVAL (10 * MILLISECOND)

void recovery_free(struct recovery *recovery)
{
    outcome_free(&recovery->outcome);
    buf_free(&recovery->receipt);
    buf_free(&recovery->messages);
    buf_free(&recovery->leftovers);
}

void recovery_run(struct recovery *recovery, const struct sweep *settings, const char *directory,
                  const char *run, usec_t alive_deadline)
{
    struct outcome *outcome = &recovery->outcome;
    struct error *error = &recovery->error;
    struct sweep sweep = *settings;
    sweep.output = &recovery->messages;
    sweep.receipt = &recovery->receipt;
    while ((recovery->result = sweep_run(&sweep, directory, run, outcome, error)) == SWEEP_ALIVE &&
           clock_now() < alive_deadline)
        clock_pause(RETRY_INTERVAL);

    summary_of_leftovers(outcome, &recovery->leftovers);
    if (recovery->result == SWEEP_GONE)
        error_set(error, ENOENT, "the journal no longer has the run");
    else if (recovery->result == SWEEP_ALIVE)
        error_set(error, EBUSY, "the run is still alive");
    else if (recovery->result == SWEEP_BUSY)
        error_set(error, EBUSY, "a sweep is still at work on the run");
}

void recovery_explain(struct recovery *recovery, const char *run)
{
    if (!recovery->outcome.verified)
        say_into(&recovery->messages, "the release of run %s is not verified:%s", run,
                 buf_text(&recovery->leftovers));
}
