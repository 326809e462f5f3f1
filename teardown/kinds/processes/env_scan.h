/* Finding the processes that have a run's id in their environment, or have its tag. */
#pragma once

#include "helper/process/process.h"
#include "teardown/journal/journal.h"

/* When the run's keeper began: no process of the run is older. */
int64_t env_scan_oldest(const struct journal *journal);

bool env_scan_matches(const struct process *process, const char *run);

/* Whether it is known that the run has none, so that a sweep of many entries need not read all of
 * /proc for each. */
bool env_scan_rules_out(const struct journal *journal);
