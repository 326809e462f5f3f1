/* The process that the server forks for a start or a retry. For a start it becomes the front. */
#pragma once

#include "supervisor/serve/request.h"

/* The first argument with which a worker starts over as the dynamic program. Not for users. */
#define WORKER_COMMAND "internal-worker"

/* Adds the descriptors that the request hands over. Refuses one that the server was not given. */
int worker_descriptors(const struct request *request, struct numbers *fds, struct error *error);

/* In the new process. `line` is what the request was parsed from. `is_rescue` marks a retry that
 * the server asked for itself, because the run's processes were killed. */
_Noreturn void worker_run(struct request *request, const char *line, int channel, bool is_rescue);

/* `arguments` follow WORKER_COMMAND, and end with NULL. */
int worker_main(char **arguments);
