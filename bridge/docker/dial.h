/* A raw connection to an engine, whatever lies between, for those who speak HTTP themselves. */
#pragma once

#include "bridge/docker/endpoint.h"

/* Returns a connected, blocking, close-on-exec stream socket that carries plain HTTP, or a negative
 * errno; within a deadline. shutdown(SHUT_WR) on it reaches the engine as a half-close.
 *
 * For a short-lived process, with its signals blocked, that calls it once: a thread or a child may
 * be what carries the bytes, and that ends with the process. */
int docker_dial(const struct docker_endpoint *endpoint, struct error *error);

/* Ends and reaps any child that docker_dial() started. Call it before exiting, or that child is
 * briefly left to the nearest subreaper. */
void docker_hang_up(void);
