/* A trial's --prepare, which runs just before the command in a sandbox that is not local. */
#pragma once

#include "supervisor/sandbox/driver.h"

/* Returns whether the command is to run. If not, the run is ending or its report says why. */
bool prepare_sandbox(struct driver *driver);
