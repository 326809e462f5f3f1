/* What only Podman's own API can tell. */
#pragma once

#include "bridge/docker/engine.h"
#include "helper/base/texts.h"

/* Adds to `own` those of the `mounted` volumes that were made for the inspected `container`. Its
 * inspection shows them exactly like those that were asked for by name. */
int podman_own_volumes(struct docker_engine *engine, const struct json *container,
                       const struct texts *mounted, struct texts *own, struct error *error);
