/* Tells the volumes that were made for a container from those that it merely mounts. */
#pragma once

#include "bridge/docker/objects.h"
#include "helper/base/texts.h"

/* Whether a container from a list has to be inspected to learn of its anonymous volumes. */
bool docker_may_have_anonymous_volumes(const struct docker_engine *engine,
                                       const struct json *listed);

/* Adds the names of an inspected container's own anonymous volumes to `names`. Sets `borrows` if it
 * took volumes from another container: the engine would remove those too, with its own. */
int docker_anonymous_volumes(struct docker_engine *engine, const struct json *container,
                             struct texts *names, bool *borrows, struct error *error);
