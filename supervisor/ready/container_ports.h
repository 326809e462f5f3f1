/* For --ready with Docker: the ports that the run's containers publish. The keeper must not wait
 * for the engine, so a child of it, which is no part of the tree, does the asking. */
#pragma once

#include "supervisor/run/run.h"
#include "teardown/kinds/docker/published.h"

extern const struct attachment container_ports_attachment;

/* What the latest answer says of the port, or NULL. It also asks for a new answer. */
const struct published_port *container_ports_find(const struct run *run, int port);

/* Whether the run was seen to have no container up, after `since`. If so, the helper's tail gets
 * the end of the log of the newest one. It also asks for a new answer. */
bool container_ports_saw_none(const struct run *run, usec_t since);
