/* What a tree of processes may use, and how each version of cgroups is told so. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"

#include <stdbool.h>

/* What is 0 or NULL is not limited. */
struct limits {
    int64_t memory;
    int64_t pids;
    const char *cpus;
    const char *cpuset;
    usec_t cpu_time;
};

enum limit_kind {
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_CPUS,
    LIMIT_CPUSET,
    LIMIT_CPU_TIME,
    LIMIT_COUNT,
};

struct resource_names {
    const char *option;
    const char *key;           /* in the receipt */
    const char *controller_v1; /* in cgroup v1 */
    const char *controller_v2; /* NULL if every cgroup counts it */
};

extern const struct resource_names limit_names[LIMIT_COUNT];

bool limits_have(const struct limits *limits, enum limit_kind resource);

/* Whether any of them takes a controller of cgroup v2. */
bool limits_need_controller(const struct limits *limits);

/* Refuses values that mean nothing on any machine. */
int limits_check(const struct limits *limits, struct error *error);

/* Writes one limit into a cgroup of that version, which is open as `cgroup`. */
int limits_impose(const struct limits *limits, enum limit_kind resource, int cgroup, int version,
                  struct error *error);
