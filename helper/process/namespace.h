/* A PID namespace with its own /proc for a command; inside a user namespace if that is the only
 * way. Its first process, the holder, does nothing but reap. When it exits, the kernel kills all
 * the rest. The command is the second, so that it gets signals as usual. */
#pragma once

#include <sys/types.h>

#include "helper/base/error.h"

struct namespace_plan {
    int lifeline; /* a pipe's reading end; the holder exits when every writer has gone */
    int kept_fd;  /* one more descriptor for the holder to keep open, or -1 */

    /* Get pids as the caller's parent sees them, so they belong in shared memory. */
    pid_t *holder;
    pid_t *command;

    /* Called once the holder exists, and before the command does. */
    int (*record)(void *context, pid_t holder, struct error *error);
    void *context;
};

/* For a newly forked child. Starts the holder and the command as children of its own parent, and
 * exits. Returns 0 only in the command. */
int namespace_enter(const struct namespace_plan *plan, struct error *error);

/* Tells a holder, which must be an unreaped child, that its command has gone: it is to exit as
 * soon as nothing else is left. */
void namespace_wind_down(pid_t holder);

/* Moves this process into a new user namespace, in which it keeps its ids, and into the `others`
 * that unshare() takes. */
int namespace_unshare_user(int others);

/* What a person can do where namespace_enter() is not permitted. */
const char *namespace_remedy(void);
