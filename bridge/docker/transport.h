/* Gets requests to an engine by whichever way its address says. */
#pragma once

#include "bridge/docker/endpoint.h"

/* Like http_call_all(), but chooses the socket, the TLS settings and the number of connections.
 * No process that it starts is left when it returns. */
void docker_transport(const struct docker_endpoint *endpoint, struct http_batch *batch);
