/* Commands in a Daytona sandbox. Each has a toolbox session, which is named after its tag. */
#pragma once

#include "bridge/sandbox/backend.h"

int daytona_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error);
enum sandbox_presence daytona_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error);
