/* What one process is doing at this moment, as far as /proc shows it. What may not be read, as for
 * a process of another user, is left at 0. */
#pragma once

#include "helper/process/process.h"

struct activity {
    usec_t cpu;      /* with that of the children it has waited for */
    int64_t read;    /* bytes so far, from any descriptor */
    bool is_running; /* one of its threads has or wants a CPU, or waits for a disk */
    bool is_writing; /* one is blocked in a write, which means a slow reader */
    usec_t sleep;    /* the length of the timed sleep that its only thread is in, or 0 */

    /* About its input: a pipe or a socket on stdin, or a named pipe that it has open to read. */
    int64_t unread;
    bool input_has_ended; /* nobody can write to it any more */
};

/* A stdin with the inode `outside` came from outside the run, and does not count as input. */
void activity_read(const struct process *process, ino_t outside, struct activity *activity);

/* Its `cpu` alone. */
usec_t activity_cpu_time(const struct process *process);
