/* A run's own directory in a cgroup hierarchy, with whatever the command made below it. */
#pragma once

#include "helper/process/process.h"

/* Where custody puts itself so that its own cgroup can pass controllers down. */
#define CGROUP_ASIDE "custody-self"

struct cgroup_location {
    char *mount;   /* where the hierarchy is mounted */
    char *path;    /* the cgroup that this process is in */
    bool is_aside; /* or rather in CGROUP_ASIDE below it */
};

/* A cgroup that a command enters by writing to its list of members. */
struct cgroup_entry {
    int fd;
    bool is_needed; /* the command must not run outside it */
};

#define AUTO_CGROUP_LOCATION __attribute__((cleanup(cgroup_location_free))) struct cgroup_location

/* Reads where this process is now, once for itself and its forks, which then locate by that. */
void cgroup_note_membership(void);

/* For a fork that may be in another cgroup. */
void cgroup_forget_membership(void);

/* Finds where this process is in version 2, on a unified or a hybrid machine. */
int cgroup_locate(struct cgroup_location *location, struct error *error);

/* The same in the version 1 hierarchy that has the controller, if one has. */
bool cgroup_locate_v1(struct cgroup_location *location, const char *controller);

void cgroup_location_free(struct cgroup_location *location);

/* Whether that is the root of the machine's version 2 hierarchy, and not just of a namespace. */
bool cgroup_is_root(const char *path);

/* A number that is the same only where `mount` shows the same part of the hierarchy; else 0,
 * or a negative errno if that cannot be told. */
int64_t cgroup_view(const char *mount);

/* Makes the directory and returns a descriptor for it. */
int cgroup_create(const char *path, struct error *error);

/* Where a new process goes: `path`, or CGROUP_ASIDE below it if a custody in it has stepped aside.
 * To be freed. */
char *cgroup_entrance(const char *path);

/* Adds the live processes in it and below it. */
int cgroup_list(const char *path, struct processes *members);

/* Kills all in it and below it: at once with cgroup.kill, else one by one while it is frozen. */
void cgroup_kill(const char *path);

/* Moves a process out of it, to the cgroup above or else to where custody itself stepped aside. */
void cgroup_evict(const char *path, pid_t pid);

/* Whether it is empty or gone by `deadline`. */
bool cgroup_wait_empty(const char *path, usec_t deadline);

/* Removes it from the bottom up. The kernel allows that only when it is empty, so 0, which is
 * also returned if it was not there, proves that no process is in it. */
int cgroup_remove(const char *path);
