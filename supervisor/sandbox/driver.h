/* The driver of `custody sandbox`: creates the sandbox, runs the command or holds, and destroys it.
 * Whatever it does not get to, the release does from the journal. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "supervisor/run/run.h"

/* Below the run's folder: what the backend may use. */
#define WORK_FOLDER "work"

struct driver {
    const struct run *run;
    struct journal journal; /* opened anew: a driver must not keep a dead run looking alive */
    struct sandbox_command command; /* the only one, unless it is a hold */
    struct sandbox sandbox;
    struct sandbox files;
    struct texts environment; /* for every command inside */
    int signals;
    int64_t copies_begun;
    char *outputs; /* a trial's folder of them in the sandbox, or NULL */
};

/* `context` is the struct run. Returns the status to exit with. */
int driver_main(void *context);

/* Whether a signal that has come is a --pass-signal, rather than a request to end. */
bool driver_passes(const struct driver *driver, int signal);
