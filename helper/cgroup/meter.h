/* The cgroups that measure and limit a tree. With cgroup v2 that is one; with v1, one for each
 * controller. */
#pragma once

#include "helper/cgroup/cgroup.h"
#include "helper/cgroup/limits.h"

struct gauge {
    char *path; /* NULL if that resource is neither measured nor limited */
    int version;
};

/* Start from METER_CLOSED. */
struct meter {
    struct limits limits;
    struct gauge gauges[LIMIT_COUNT];
    struct cgroup_entry
        cgroup_entries[LIMIT_COUNT]; /* to the cgroups that the tree is not born in */
    size_t cgroup_entry_count;
    int v2_entry; /* the descriptor among them that is of version 2; or -1 */
    int alarm;    /* becomes ready when memory may have run out; or -1 */
    short alarm_events;
    bool alarm_has_rung;
};

#define METER_CLOSED ((struct meter){.v2_entry = -1, .alarm = -1})

struct meter_plan {
    const char *name;       /* of each cgroup */
    const char *birthplace; /* the cgroup that the tree is born in, which has that name; or NULL */
    bool measures;          /* CPU time and memory, where that can be done */
    /* Called before a cgroup is made. Removing it is the caller's job. */
    int (*record)(void *context, const char *path, const char *mount, struct error *error);
    void *context;
};

/* Makes sure that this process can enforce the limits, if need be by moving it to a scope of its
 * own. An error says what else to try. */
int meter_claim(const struct limits *limits, struct error *error);

/* The same for one limit. Returns NULL, or what else to try, with the cause alone in the error. */
const char *meter_try(enum limit_kind resource, struct error *error);

/* Gives the limits' controllers to the cgroups that this process makes, for a run inside one. */
void meter_pass_down(const struct limits *limits);

/* Makes the cgroups for `meter->limits`. Only a limit that cannot be enforced is an error. */
int meter_open(struct meter *meter, const struct meter_plan *plan, struct error *error);

/* For a second command, since the first may have stepped aside in the cgroup. */
void meter_find_entrance(struct meter *meter);

/* For reading the figures of a meter that another process opened. */
void meter_find(struct meter *meter, const struct meter_plan *plan);

/* Keeps the limits, and removes nothing. */
void meter_close(struct meter *meter);

/* Whether meter_peak_memory() will have a figure. */
bool meter_has_peak_memory(const struct meter *meter);

/* Both are -1 if they were not measured. */
usec_t meter_cpu_time(const struct meter *meter);
int64_t meter_peak_memory(const struct meter *meter);

/* Whether the tree's own limit has made the kernel kill, or refuse a fork. The first also silences
 * the alarm. */
bool meter_ran_out_of_memory(struct meter *meter);
bool meter_ran_out_of_pids(const struct meter *meter);
