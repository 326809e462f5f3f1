/* A cheaper way to list a large tree. Two files in /proc for each process cost about three times as
 * much as asking a pidfd for the parent of every process on the machine, which Linux allows since
 * 6.13. So a walk that has grown long enough does that once, and reads /proc only for parents. */
#pragma once

#include "helper/process/process.h"

/* Start from {0}, and use for one walk. */
struct pidfd_snapshot {
    size_t asked;
    size_t due; /* after how many questions it is taken */
    struct processes all;
    struct processes parents; /* only their pids */
};

#define AUTO_PIDFD_SNAPSHOT __attribute__((cleanup(pidfd_snapshot_free))) struct pidfd_snapshot

void pidfd_snapshot_free(struct pidfd_snapshot *snapshot);

/* Like process_read(), for a pid that was just listed as a child of `parent`. One that has no child
 * of its own may come back with a serial in place of its name and start time. */
int pidfd_snapshot_read(struct pidfd_snapshot *snapshot, pid_t pid, pid_t parent,
                        struct process *process);

/* Gives it its name and start time, if it lacks them. Returns whether it has them now. */
bool pidfd_snapshot_complete(struct process *process);

/* The id of the cgroup that the process is in; 0 if the kernel will not say. */
uint64_t pidfd_snapshot_cgroup_of(int pidfd);
