/* Some services carry a command's output only as text, or mix its stderr in. So a script that
 * stands in for a tool prints bytes as lines of base64, then any messages, and last the line
 * "end.". */
#pragma once

#include "bridge/sandbox/backend.h"

/* The backend's exec for such a script: the bytes go to stdout, and the messages to stderr. */
int text_output_exec(struct sandbox *sandbox, const struct sandbox_command *command,
                     struct error *error);
