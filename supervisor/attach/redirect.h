/* Where custody has the privilege, a connect() to the engine's socket by any of the run's processes
 * reaches the relay instead. A mount namespace could do that too, but would part the run's mounts
 * from the machine's and lose its hold when the engine restarts.
 *
 * The calls are answered by a child of the relay, which goes on if the relay crashes. */
#pragma once

#include "supervisor/run/run.h"

/* In the front, once the relay has its socket. Does nothing where it cannot be done. */
int redirect_open(struct run *run, struct error *error);

/* In the relay's process, while that still has the run's descriptors. */
void redirect_start(const struct run *run);

bool redirect_is_on(const struct run *run);

/* In a command's process, before it gives up its privileges. */
int redirect_enter(const struct run *run, struct error *error);

/* Once the tree is empty. */
void redirect_finish(struct run *run);
