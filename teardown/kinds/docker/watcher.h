/* The process that watches an engine for the life of a run, to rule out what other clients create.
 */
#pragma once

#include "helper/process/process.h"
#include "teardown/journal/journal.h"

/* Watches what the journal says is to be watched. The run is what descends from `roots`, but for
 * the parent of this process. Writes a byte to `control` once the command may start, and returns
 * when that is closed; or when a byte comes, which says that the run has no processes left.
 * `wake` becomes readable on docker_watch_demand(). */
void docker_watcher_serve(struct journal *journal, const struct processes *roots, int control,
                          int wake);
