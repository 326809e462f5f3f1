/* Carrying a command's streams between its WebSocket and two plain sockets. */
#pragma once

#include "bridge/http/raw.h"

/* `near` gives stdin and takes stdout. Returns once the connection has ended and all output is
 * passed on, with what came as the command's status in `status`. */
void pump_run(const struct raw *far, int near, int errors, struct buf *status);
