/* Doing a piece of work in a forked child, which sends back a result and an error. */
#pragma once

#include <sys/types.h>

#include "helper/base/clock.h"
#include "helper/base/error.h"

struct child_call {
    pid_t pid;
    int fd; /* this side's end of the pipe; readable once the child has replied or died */
};

#define CHILD_CALL_NONE ((struct child_call){.fd = -1})

/* Closes the pipe, and leaves the child as it is. */
#define AUTO_CHILD_CALL __attribute__((cleanup(child_call_close))) struct child_call
void child_call_close(struct child_call *call);

/* Returns 0 in the child, its pid in the parent, or a negative errno. A child that closes its
 * descriptors must keep `call->fd`. */
pid_t child_call_fork(struct child_call *call, struct error *error);

/* For the child, once. `error` is sent only with a negative result, and may be NULL. */
void child_call_reply(const struct child_call *call, int result, const struct error *error);

/* The child's result, with `error` set if it is negative. Never waits: without a reply it returns
 * `otherwise` and leaves `error` alone. */
int child_call_result(const struct child_call *call, int otherwise, struct error *error);

/* Kills and reaps the child. One that is stuck in the kernel past `deadline` is not reaped. */
void child_call_kill(const struct child_call *call, usec_t deadline);
