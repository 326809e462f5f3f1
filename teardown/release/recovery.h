/* Recovering a run whose custody has died, for a caller that reports the result itself. */
#pragma once

#include "teardown/release/sweep.h"

/* Start from {0}. */
struct recovery {
    enum sweep_result result;
    struct outcome outcome;
    struct buf receipt;   /* empty if no release was attempted */
    struct buf messages;  /* what the user's clean-up commands printed */
    struct buf leftovers; /* see summary_of_leftovers() */
    struct error error;   /* why, for every result but SWEEP_DONE */
};

#define AUTO_RECOVERY __attribute__((cleanup(recovery_free))) struct recovery
void recovery_free(struct recovery *recovery);

/* Sweeps the run, waiting until `alive_deadline` for it to stop being alive. The `output` and
 * `receipt` of `settings` are not used. After SWEEP_ALIVE it may be called again. */
void recovery_run(struct recovery *recovery, const struct sweep *settings, const char *directory,
                  const char *run, usec_t alive_deadline);

/* Adds what is left of the run to `messages`, unless its release was verified. */
void recovery_explain(struct recovery *recovery, const char *run);
