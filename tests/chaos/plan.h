/* What one round does. It follows from the seed alone, so that a failure can be replayed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum mode {
    MODE_CGROUP,
    MODE_SUBREAPER,
    MODE_PIDNS,
    MODE_COUNT,
};

enum ending {
    END_EXIT,
    END_TERM,
    END_KILL_FRONT,
    END_KILL_GROUP,
    END_KILL_KEEPER,
    END_KILL_BOTH,
    END_COUNT,
};

/* What this machine has. A round that draws something else does without it. */
struct means {
    const char *cgroup; /* a cgroup in which others can be made, or NULL */
    bool pidns;
    bool user_pidns;
    bool containers;
};

struct plan {
    uint64_t seed;
    const char *escape; /* NULL: a child that finishes with the output, and ends by itself */
    enum mode mode;
    enum ending ending;
    long moment_us;  /* from the exec of custody; with a container, from when that is up */
    long release_us; /* if not 0: the command exits at the moment, and the ending comes this late */
    bool as_user;
    bool old_kernel; /* clone3, pidfds and close_range are refused */
    bool elder;      /* the front starts with a child of its own */
    bool container;
};

extern const char *const mode_names[MODE_COUNT];

struct plan plan_draw(uint64_t seed, const struct means *means);
void plan_print(const struct plan *plan, FILE *stream);
