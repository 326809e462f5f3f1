/* --keep-process: the shared daemons that a release leaves running. */
#pragma once

#include "helper/process/process.h"

/* Start from {0}, which keeps nothing. */
struct keep {
    const struct texts *globs;
    pid_t commands[2]; /* what custody started itself, which is never kept */
    int64_t since;     /* when the run's keeper began; no process of the run is older */
    pid_t keeper;
};

static inline bool keep_has_rules(const struct keep *keep)
{
    return keep->globs && keep->globs->count > 0;
}

/* Whether a glob matches the process, or one of its ancestors inside the run. A glob is tried on
 * the process's name, on the last part of its first word, and on its whole command line. */
bool keep_covers(const struct keep *keep, pid_t pid);

/* Moves the processes that are covered out of `all`, and into `kept` unless that is NULL. */
void keep_take(const struct keep *keep, struct processes *all, struct processes *kept);
