/* A held sandbox: serves `custody exec` and forwarded ports, with a process for each command and
 * each connection. */
#pragma once

#include "supervisor/sandbox/driver.h"

#define HOLD_MAX_COMMANDS 256

/* Gives the handshake, and returns a helper's exit status once it is time to stop. */
int hold_serve(struct driver *driver);
