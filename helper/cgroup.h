/* A run's own directory in the cgroup v2 hierarchy, with whatever the command made below it. */
#pragma once

#include "helper/process.h"

struct cgroup_place {
    char *mount; /* where the hierarchy is mounted */
    char *path;  /* the cgroup that this process is in */
};

/* Finds where this process is, on a unified or a hybrid machine. */
int cgroup_locate(struct cgroup_place *place, struct error *error);
void cgroup_place_free(struct cgroup_place *place);

/* A number that is the same only where `mount` shows the same part of the hierarchy; else 0. */
int64_t cgroup_view(const char *mount);

/* Makes the directory and returns a descriptor for it. */
int cgroup_create(const char *path, struct error *error);

/* Adds the live processes in it and below it. */
int cgroup_list(const char *path, struct processes *members);

/* Kills all in it and below it: at once with cgroup.kill, else one by one while it is frozen. */
void cgroup_kill(const char *path);

/* Whether it is empty or gone by `deadline`. */
bool cgroup_wait_empty(const char *path, usec_t deadline);

/* Removes it from the bottom up. The kernel allows that only when it is empty, so 0, which is
 * also returned if it was not there, proves that no process is in it. */
int cgroup_remove(const char *path);
