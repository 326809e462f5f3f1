/* The ways in which a run's processes can be contained. */
#pragma once

enum containment {
    CONTAIN_AUTO,
    CONTAIN_CGROUP,
    CONTAIN_SUBREAPER,
    CONTAIN_PIDNS,
};

/* In the order of the enum, and ended by NULL. */
extern const char *const containment_names[];
