/* Walking down from processes to all their descendants. */
#pragma once

#include "helper/process/pidfd_snapshot.h"

/* Adds the descendants of all that are in the list. Parents come before their children. With no
 * `snapshot`, each has its name and start time. */
int descendants_add(struct processes *processes, struct pidfd_snapshot *snapshot);
