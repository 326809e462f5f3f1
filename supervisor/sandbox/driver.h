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
};

/* `context` is the struct run. Returns the status to exit with. */
int driver_main(void *context);

/* Whether a signal that has come is a --pass-signal, rather than a request to end. */
bool driver_passes(const struct driver *driver, int signal);

/* Whether the sandbox is lost, as far as is known without asking it. If so, the run has failed. */
bool driver_is_lost(const struct driver *driver);

struct session;

/* If the loss of the sandbox is why a command ended, makes that its failure, and the run's. */
void driver_check_for_loss(struct driver *driver, struct session *session);

/* How long a sandbox that is being removed may still be found. */
#define REMOVAL_TIMEOUT (10 * SECOND)

/* Looks from outside for a sandbox that is lost. Unless it is gone, the answer is unknown. */
enum sandbox_presence driver_look_for_lost(struct driver *driver);
