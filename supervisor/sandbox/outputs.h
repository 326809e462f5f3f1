/* A trial's folder of outputs in a sandbox. It is copied in empty, and back out when the command
 * has ended, to be collected here like that of any other trial. */
#pragma once

#include "supervisor/sandbox/copy.h"
#include "supervisor/sandbox/driver.h"

bool sandbox_outputs_are_wanted(const struct options *options);

/* Both take a copy that lacks only its direction and its paths. */

/* A sandbox that cannot take the folder still runs the command, so that alone is no failure. */
int sandbox_outputs_in(struct driver *driver, struct copy *copy, struct error *error);

/* What goes wrong is put in the driver's report. */
void sandbox_outputs_out(struct driver *driver, struct copy *copy);
