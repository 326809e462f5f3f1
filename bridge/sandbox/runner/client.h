/* This machine's side of a command that a runner attends. */
#pragma once

#include "bridge/sandbox/runner/protocol.h"

/* What is known of a command beyond its status. */
struct command_outcome {
    enum sandbox_presence presence; /* of its processes, if they were to be ended */
    struct error why;               /* they may not be gone */
    bool lost_runner;
    struct sandbox_usage usage;
    struct error cut_off; /* names those that the linger ran out on, or is empty */
};

/* As sandbox_run(). It passes on each struct runner_request that comes on `requests` (or -1). The
 * runner is a process inside if the sandbox has a link, and else a child of this one. */
int client_run(const struct sandbox *sandbox, const struct sandbox_command *command, int requests,
               struct command_outcome *outcome, struct error *error);
