/* Keeps a sandbox from expiring for as long as its driver lives, and no longer. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Forks the process that renews it, if the backend does that. It ends with this one, or with its
 * tree. */
int renewal_start(struct sandbox *sandbox, struct error *error);
