/* What a container has printed. */
#pragma once

#include "bridge/docker/engine.h"

/* Adds the last lines of both of its streams, not masked. A failure adds nothing. */
void docker_read_log(const struct docker_engine *engine, const char *id, struct buf *log);
