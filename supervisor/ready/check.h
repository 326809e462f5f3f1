/* One --ready check. Each kind is a table of operations, listed in ready.c. They run in the keeper,
 * so none of them may block. */
#pragma once

#include "helper/base/loop.h"
#include "supervisor/ready/ports.h"
#include "supervisor/run/run.h"

/* A check may watch one descriptor, and the keeper's loop must have room for all of them. */
#define READY_MAX_CHECKS 8

/* How often a check looks for something that gives no event. */
#define READY_INTERVAL (15 * MILLISECOND)

struct ready_check {
    const struct ready_kind *kind;
    struct run *run;
    const char *text;  /* as the user gave it */
    const char *value; /* what follows the "=", or NULL */
    void *state;       /* the kind's own */
    usec_t due;        /* when `look` is next called: 0 at first, NEVER for no call */
    pid_t group;       /* a process group that works for the check, and is not the server; or 0 */
    struct port_watch ports;
    int awaited_port; /* the local one that the run must listen on, or 0 */

    bool has_passed;
    struct error seen; /* until then, why not: "nothing listens on port 80" */

    /* For the handshake, where the check can tell. */
    pid_t pid;
    int port;
    char *url; /* freed with the check */
};

/* All but `name` may be NULL. */
struct ready_kind {
    const char *name;
    const char *value_name; /* "N" for port=N; NULL if it takes no value */

    /* Before there is a run. The value may still hold the {NAME} of a --free-port. */
    int (*validate)(const char *value, struct error *error);
    /* Before the helper starts. A failure refuses the run. */
    int (*open)(struct ready_check *check, struct error *error);
    /* Sets variables for the helper alone. */
    void (*add_environment)(const struct ready_check *check, struct texts *environment);
    /* In each turn of the loop until `close`, also once the check has passed. */
    void (*watch)(struct ready_check *check, struct loop *loop);
    /* When `due` has come, until it passes. `due` has been set to READY_INTERVAL from now. */
    void (*look)(struct ready_check *check);
    /* A child of the keeper has exited, with that wait status. */
    void (*reaped)(struct ready_check *check, pid_t pid, int status);
    /* The wait is over, for whatever reason: ends what the check has started. Called once. */
    void (*stop)(struct ready_check *check);
    /* Once the run's processes have gone, if `open` was called, even if it failed. */
    void (*close)(struct ready_check *check);
};

/* Whether the run, and nobody else, listens on that local TCP port. If so, it sets the check's
 * `port` and `pid`; if not, its `seen`. */
bool ready_owns_port(struct ready_check *check, int port);
