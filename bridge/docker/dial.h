/* A raw connection to an engine, whatever lies between, for those who speak HTTP themselves. */
#pragma once

#include "bridge/docker/endpoint.h"

/* Returns a connected, blocking, close-on-exec stream socket that carries plain HTTP, or a negative
 * errno; within a deadline. shutdown(SHUT_WR) on it reaches the engine as a half-close.
 *
 * For a short-lived process, with its signals blocked, that calls it once: a thread or a child may
 * be what carries the bytes. That ends with the process, and is left to a subreaper to reap. */
int docker_dial(const struct docker_endpoint *endpoint, struct error *error);

/* The same for a local socket, from any process. `cause` does not name the engine. */
int docker_dial_socket(const char *path, usec_t deadline, struct error *cause);
