/* A container that mounts the engine's socket gets the relay's instead. */
#pragma once

#include "bridge/docker/engine.h"
#include "bridge/docker/relay/relay.h"
#include "helper/base/buf.h"
#include "helper/base/json.h"

/* `body` is that of a request to create a container, and is valid JSON. */
void relay_rewrite_socket_mounts(const struct relay *relay, struct buf *body);

/* Whether a container, as the engine describes it, has the engine's own socket all the same. */
bool relay_socket_is_exposed(const struct relay *relay, struct docker_engine *engine,
                             const struct json *container);
