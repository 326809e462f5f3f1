/* A fork, for a request that must have a process of its own: see docker_client_post(). */
#pragma once

#include "bridge/sandbox/backend.h"

/* Returns what `work` does; or -EINTR once the run is ending. With `stays`, the process goes on
 * holding what `work` left open, for as long as this one lives. */
int apart_run(struct sandbox *sandbox, int (*work)(struct sandbox *sandbox, struct error *error),
              bool stays, struct error *error);
