/* Making the process that is about to execute a command, as cheaply as the kernel allows. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct clone_plan {
    int cgroup; /* the directory of a cgroup to be born in, or -1 */

    /* If it returns, the child exits. Where being born in the cgroup was refused, it has to move
     * there itself. */
    void (*body)(void *context, bool in_cgroup);
    void *context;
};

/* Returns the child's pid, or -1 with errno set. */
pid_t clone_child(const struct clone_plan *plan);

/* The same, for a body that neither allocates nor forks. It runs in the caller's memory, while the
 * caller waits for it to execute or exit. Where this fails, clone_child() may not. */
pid_t clone_borrowing_memory(const struct clone_plan *plan);
