/* Finding a dead run's processes, which no longer have a keeper above them. */
#pragma once

#include "helper/base/texts.h"
#include "helper/process/process.h"
#include "teardown/resource/kind.h"

struct orphan_search {
    const struct release_context *context;
    const struct holding *holding;
    const struct texts *cgroups; /* those of the run that can be seen from here */
    const struct resources *known;
    const struct processes *before; /* what the last search found */
};

/* Adds the live processes that are in the run's cgroup, were recorded or found before (by pid and
 * start time), or carry its CUSTODY_RUN; and all their descendants. Never this process. */
int orphan_search_run(const struct orphan_search *search, struct processes *found);
