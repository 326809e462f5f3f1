/* Telling that a sandbox has ended, or can no longer be reached, while its run goes on. */
#pragma once

#include "supervisor/sandbox/driver.h"
#include "supervisor/sandbox/session.h"

/* Whether the sandbox is lost, as far as is known without asking it. If so, the run has failed. */
bool driver_is_lost(const struct driver *driver);

/* If the loss of the sandbox is why a command ended, makes that its failure, and the run's. */
void driver_check_for_loss(struct driver *driver, struct session *session);

/* How long a sandbox that is being removed may still be found. */
#define REMOVAL_TIMEOUT (10 * SECOND)

/* Looks from outside for a sandbox that is lost. Unless it is gone, the answer is unknown. */
enum sandbox_presence driver_look_for_lost(struct driver *driver);
