/* Finishing, from its journal entry alone, the release of a run whose custody is gone. */
#pragma once

#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"
#include "teardown/resource/verdict.h"

/* How long an outer release waits for a sweep that is at work on an inner run. */
#define INNER_SWEEP_TIMEOUT (30 * SECOND)

struct sweep {
    enum release_occasion occasion;
    bool force;
    bool dry_run;
    bool contained;
    bool takes_kept;         /* also an entry for something that was kept on purpose */
    usec_t deadline;         /* for waiting on another sweep of the same entry */
    struct secrets *secrets; /* NULL for own_secrets() */
    struct buf *output;      /* gets what the user's own steps print */
    struct buf *receipt;     /* gets the receipt; may be NULL */
};

enum sweep_result {
    SWEEP_DONE,   /* `outcome` has the verdict */
    SWEEP_GONE,   /* there is no such entry, or no longer */
    SWEEP_ALIVE,  /* the run is alive, or kept on purpose, and was not touched */
    SWEEP_BUSY,   /* another sweep still has it */
    SWEEP_FAILED, /* the entry cannot be used, or the receipt cannot be written */
};

enum sweep_result sweep_run(const struct sweep *sweep, const char *directory, const char *run,
                            struct outcome *outcome, struct error *error);
