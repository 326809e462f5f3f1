/* The `custody serve` process, as a child of a host that may reap it behind our back. */
#pragma once

#include "helper/base/clock.h"
#include "supervisor/lib/descriptors.h"

/* A pidfd would be simpler, but would halve the runs that fit in the host's open-file limit. */
struct child {
    pid_t pid;                      /* 0 if there is none */
    unsigned long long start_ticks; /* tells it from a later process with its pid; 0 if unknown */
};

int child_spawn(struct child *child, const char *program, const struct descriptors *descriptors,
                struct error *error);

/* Returns a pidfd; -ESRCH if the child has been reaped; or another negative errno. */
int child_open(const struct child *child);

/* Reaps it, unless the host has. If it has not exited by `deadline`, it is killed first. */
void child_reap(struct child *child, usec_t deadline);
