/* Signalling a large cgroup without a walk through /proc. That a process is on the cgroup's list is
 * all that has to be known of it. */
#pragma once

#include "helper/process/process.h"

/* Start from {0}. */
struct crowd {
    struct processes members; /* with only their pids and groups */
    uint64_t cgroup;          /* its id */
};

/* Returns false if they are few, if there are cgroups below, or if one that is not in `group`
 * cannot be signalled safely on this kernel. The members are to be freed either way. */
bool crowd_gather(struct crowd *crowd, const char *cgroup, pid_t group);

/* Sends the signal and then CONT, if the pid still means a member. */
void crowd_signal(const struct crowd *crowd, pid_t pid, int signal);
