/* An engine's socket as a file of this machine. */
#pragma once

#include <sys/stat.h>

#include "bridge/docker/endpoint.h"

/* Whether `file` is the engine's socket, or is the default socket and has that engine behind it. */
bool docker_is_socket_of(const struct docker_endpoint *endpoint, const struct stat *file);

/* False if the engine would not find at `path` the file that this process finds, as when it is on
 * another machine or this process is in a container. */
bool docker_can_see(const struct docker_endpoint *endpoint, const char *path);
