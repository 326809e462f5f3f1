/* Getting a delegated cgroup from systemd: a transient scope, which goes when it is empty. */
#pragma once

#include "helper/cgroup/unit.h"

/* Whether this process may leave that cgroup. It stays in a Slurm job, and in any cgroup that is
 * not a unit's own, such as an outer run's, since whoever put it there counts on that. */
bool scope_may_leave(const struct cgroup_location *location, const struct unit *unit);

/* Moves this process from the unit to a new scope in the same slice, with the same limits. systemd
 * is asked only once, so a later call gives the same result. */
int scope_enter(const struct unit *unit, struct error *error);
