/* Sandboxes and stores of files that are kept on purpose. Each has a journal entry of its own,
 * named after its key, which `ps` shows, a sweep leaves alone, and `stop` releases. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "teardown/journal/journal.h"

struct kept {
    struct journal *run; /* of the run that wants it, which lists it */
    const char *key;
    const char *shape; /* what must be the same for it to be used again */
};

/* Finds or makes the one with that key, and names `sandbox` after it. Runs that race for a key take
 * turns, so they get the same one. */
int kept_obtain(const struct kept *kept, struct sandbox *sandbox, struct error *error);
