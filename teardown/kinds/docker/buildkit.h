/* BuildKit ends a step a moment after its client has gone, and no request shows when. */
#pragma once

#include "teardown/kinds/docker/release.h"

/* If a build of the run's was cut short, waits for the steps that began while it was connected. */
void docker_buildkit_wait(struct docker_release *release);

/* Adds those that still run as unknown, since nothing shows whose build a step belongs to. Gives
 * LOOK_ATTESTED if there may be some and the engine's processes are out of sight. */
enum look docker_buildkit_survey(struct docker_release *release, struct resources *found);
