/* A named volume that a container asks for is made on the spot if it is missing, with no label. So
 * the relay makes it first, as the engine would have, but labelled. */
#pragma once

#include "bridge/docker/objects.h"
#include "bridge/relay/relay.h"

/* `create` is the body of a request to create a container. */
bool volumes_are_named(const struct json *create);

/* A volume that exists is left as it is, and so does not become the run's. */
int volumes_create_missing(const struct relay *relay, struct docker_engine *engine,
                           const struct json *create, struct error *error);
