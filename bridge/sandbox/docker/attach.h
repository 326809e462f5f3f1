/* Streams to processes in a container, which last as long as the calling process. */
#pragma once

#include "bridge/sandbox/docker/client.h"

/* To the container's first process. Call it before the start. */
int attach_to_first(struct sandbox *sandbox, struct raw *stream, struct error *error);

/* Starts the exec at `path`. */
int attach_to_exec(struct sandbox *sandbox, const char *path, struct raw *stream,
                   struct error *error);
