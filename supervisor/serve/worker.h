/* The process that the server forks for a start or a retry. For a start it becomes the front. */
#pragma once

#include "supervisor/serve/request.h"

/* Adds the descriptors that the request hands over. Refuses one that the server was not given. */
int worker_descriptors(const struct request *request, struct numbers *fds, struct error *error);

/* In the new process. `is_rescue` marks a retry that the server asked for itself, because the
 * run's processes were killed. */
_Noreturn void worker_run(struct request *request, int channel, bool is_rescue);
