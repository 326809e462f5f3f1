/* The user's own clean-up step. It counts as done once it has exited 0. */
#pragma once

#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind cleanup_kind;

/* Steps run in the order of `position`, in the directory that is current now, with
 * `environment`. */
int cleanup_record(struct journal *journal, size_t position, const char *shell,
                   const struct texts *environment, usec_t timeout, struct error *error);
