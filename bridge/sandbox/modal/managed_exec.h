/* Running and cancelling commands through the tool gateway. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Sets up the sandbox's `state`, by which a cancel reaches a command that is not yet sent. */
int managed_exec_prepare(struct sandbox *sandbox, struct error *error);

int managed_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error);
enum sandbox_presence managed_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error);
