/* Running a command in an instance, and ending it. */
#pragma once

#include "bridge/sandbox/backend.h"

int apptainer_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                   struct error *error);

/* The instance must be on this machine. */
enum sandbox_presence apptainer_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                       struct error *error);
