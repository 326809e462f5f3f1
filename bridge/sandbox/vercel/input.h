/* Sending stdin to a command at Vercel, from a process of its own. */
#pragma once

#include <sys/types.h>

#include "bridge/sandbox/backend.h"

/* Whether stdin could have anything in it. */
bool vercel_has_input(void);

/* Returns the process, or -1. If input is lost, it writes a struct error to `stderr_fd`. */
pid_t vercel_feed_input(struct sandbox *sandbox, const char *command, int stderr_fd);
