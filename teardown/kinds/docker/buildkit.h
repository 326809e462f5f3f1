/* BuildKit ends a step a moment after its client has gone, and no request shows when. */
#pragma once

#include "teardown/kinds/docker/release.h"

/* If the run used BuildKit on this machine, waits for the steps that began since it first did. */
void docker_buildkit_wait(struct docker_release *release);

/* Adds those that still run as unknown, since nothing shows whose build a step belongs to. */
void docker_buildkit_survey(struct docker_release *release, struct resources *found);
