/* A fork, for a request that must have a process of its own: see docker_client_post(). */
#pragma once

#include "bridge/sandbox/backend.h"

typedef int apart_work(struct sandbox *sandbox, int line, struct error *error);

/* Returns what `work` does; or -EINTR once the run is ending. `line` is a descriptor for it, or -1.
 * With one, the process goes on carrying what `work` opened, for as long as this one lives. */
int apart_run(struct sandbox *sandbox, apart_work *work, int line, struct error *error);
