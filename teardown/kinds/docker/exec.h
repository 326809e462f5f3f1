/* Processes that the run started with `docker exec` in a container that will outlive it. The engine
 * has no way to end one, so that is possible only where its pid can be seen and signalled. */
#pragma once

#include "teardown/kinds/docker/release.h"

/* Adds those that still run. `found` already has the run's own containers, which take theirs along.
 */
int docker_exec_survey(struct docker_release *release, struct resources *found,
                       struct error *error);

/* Kills those among `resources`, with all that they started. */
void docker_exec_end(struct docker_release *release, struct resource *const *resources,
                     size_t count);
