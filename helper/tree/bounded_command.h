/* A short command that custody runs for itself, to its end, leaving nothing of it behind. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "helper/base/texts.h"
#include "helper/mask/tail.h"

struct bounded_command {
    char *const *argv;
    const struct texts *environment;
    const char *directory; /* NULL to stay here */
    usec_t timeout;
    struct tail *output; /* gets its stdout and stderr */
    int kept_fd; /* a descriptor that stays open until it is over, even if the caller dies; or 0 */
    int directory_fd; /* if above 0, a descriptor that `directory` is reached through */
};

/* Returns 0 if it exited 0 in time and all that it started is gone; else the error says why. */
int bounded_command_run(const struct bounded_command *command, struct error *error);
