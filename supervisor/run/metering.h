/* A run's limits, and its usage. */
#pragma once

#include "helper/tree/spawn.h"
#include "supervisor/run/run.h"
#include "teardown/resource/receipt.h"

/* Refuses a limit that means nothing, or that cannot be enforced here. To enforce one, this process
 * may move to another cgroup, so it must not have forked what supervises the run. */
int metering_check(const struct options *options, struct error *error);

/* For a process that is about to fork what supervises runs; see helper/cgroup/delegation.h. */
void metering_make_room(const struct options *options);

/* The same for the limits of a run that will be inside this one. Returns whether the process that
 * starts that run must step aside too. */
bool metering_make_room_inside(const struct options *inner);

/* Makes the run's cgroups for the containment that is in place, if they are not there yet, and has
 * `spawn` enter them. */
int metering_prepare(struct run *run, struct spawn *spawn, struct error *error);

/* Whether a limit has been met that ends the run, which is then noted for the receipt. `has_failed`
 * says that the command has just ended, and not well. */
bool metering_meets_limit(struct run *run, bool has_failed);

/* When the tree's memory is next to be sampled, or NEVER. */
usec_t metering_next_sample(const struct run *run);

/* To be read once the tree is empty, and before the release removes the cgroups. */
struct usage metering_usage(struct run *run);

/* Adds what was measured in a sandbox. For a command that had to be killed, that is known only once
 * the attachments have added their outcome. */
void metering_add_usage_inside(const struct run *run, struct usage *usage);
