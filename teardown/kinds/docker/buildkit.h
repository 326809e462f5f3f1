/* BuildKit ends a step a moment after its client has gone, and no request shows when. */
#pragma once

#include "teardown/kinds/docker/release.h"

/* If the run used BuildKit on this machine, waits for the steps that began since it first did. */
void docker_buildkit_wait(struct docker_release *release);
