/* Signalling a large cgroup without scanning /proc. Being on the cgroup's list of members is enough
 * to identify a process. */
#pragma once

#include "helper/process/process.h"

/* Start from {0}. */
struct cgroup_signal {
    struct processes members; /* with only their pids and groups */
    uint64_t cgroup;          /* its id */
};

/* Returns false if they are few, if there are cgroups below, or if one that is not in `group`
 * cannot be signalled safely on this kernel. The members are to be freed either way. */
bool cgroup_signal_prepare(struct cgroup_signal *batch, const char *cgroup, pid_t group);

/* Sends the signal and then CONT, if the pid still means a member. */
void cgroup_signal_send(const struct cgroup_signal *batch, pid_t pid, int signal);
