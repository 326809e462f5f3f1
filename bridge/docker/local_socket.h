/* An engine's socket as a file of this machine. */
#pragma once

#include <sys/stat.h>

#include "bridge/docker/endpoint.h"

/* Whether `file` is the engine's socket, or is the default socket and has that engine behind it. */
bool docker_is_socket_of(const struct docker_endpoint *endpoint, const struct stat *file);

/* The process that made the engine's socket: 0 if that is on another machine or outside this PID
 * namespace, -1 if it cannot be reached. */
pid_t docker_server_pid(const struct docker_endpoint *endpoint);

/* False if the engine would not find at `path` the file that this process finds, as when it is on
 * another machine or this process is in a container. */
bool docker_can_see(const struct docker_endpoint *endpoint, const char *path);
