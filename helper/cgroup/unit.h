/* The systemd unit that a cgroup belongs to, read from the file system without asking systemd. */
#pragma once

#include "helper/cgroup/cgroup.h"

struct unit {
    char *path;         /* its cgroup; NULL if there is no such unit, or systemd is not running */
    char *system_slice; /* the nearest slice of the system's manager */
    char *user_slice;   /* and that of a user's manager; or NULL */
    bool is_delegated;
};

#define AUTO_UNIT __attribute__((cleanup(unit_free))) struct unit

bool systemd_is_running(void);

/* The machine's root cgroup counts as a unit that is not delegated. */
struct unit unit_find(const struct cgroup_location *location);

void unit_free(struct unit *unit);

/* Whether systemd has marked that very cgroup as delegated. Not every version does so. */
bool unit_has_delegation_mark(const char *path);

/* The socket of the bus on which this user's manager is, to be freed. Root's is the system's. */
char *systemd_bus_path(void);
