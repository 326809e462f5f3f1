/* The last steps before a command runs, in the process that is to be the command. */
#pragma once

#include "bridge/sandbox/backend.h"
#include "helper/process/privileges.h"

/* Executes the command as `user` (or NULL), starting from `base` (or NULL). Returns a tool's
 * status, 126 or 127 once it has said why on stderr, or a negative errno. */
int become_command(const struct sandbox_command *command, const struct privileges *user,
                   const char *base, struct error *error);

/* Closes what executing a program would, but for the `count` descriptors in `keep`. */
void become_close_own(const int *keep, size_t count);
