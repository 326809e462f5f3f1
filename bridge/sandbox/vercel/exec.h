/* Running a command at Vercel, and following its output to the end. */
#pragma once

#include "bridge/sandbox/backend.h"

int vercel_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                struct error *error);
