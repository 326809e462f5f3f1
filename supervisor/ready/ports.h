/* Who listens on a port or a Unix socket: the run, or somebody else. Nothing here waits. */
#pragma once

#include "helper/process/listeners.h"
#include "supervisor/run/run.h"

enum port_owner {
    PORT_NOBODY,
    PORT_OURS,     /* a process of the run, or a server in a container of the run */
    PORT_UNPROVED, /* nothing shows yet whose it is */
    PORT_FOREIGN,
};

struct port_finding {
    enum port_owner owner;
    struct listener listener; /* unless nobody listens; see listener_host() */
    bool is_contested;        /* hidden processes in the run and outside it may each have made it */
    bool is_published;        /* by a container of the run */
    pid_t pid;                /* the first process of the run that has it open, or 0 */
};

/* Start from {0}. */
struct port_watch {
    struct listeners earlier; /* there before the command was */
    struct listeners others;  /* found not to be the run's, and left alone until `review_at` */
    usec_t review_at;
};

/* Call it before the command starts. */
void ports_begin(struct port_watch *watch, const struct run *run);
void ports_free(struct port_watch *watch);

/* One TCP port. It is ours only if a client of "localhost" can reach nobody else there. */
struct port_finding ports_look(struct port_watch *watch, const struct run *run, int port);

/* A TCP port that the run listens on: that of `--free-port PORT`, or else the lowest. */
struct port_finding ports_look_for_any(struct port_watch *watch, const struct run *run);

struct port_finding ports_look_at_path(const struct run *run, const char *path);

/* Says why a listener is not ours: "port 80 is held by nginx (pid 7), which is not part of this
 * run". To be freed. It may search every process, so call it once, for a message. */
char *ports_describe(const struct port_finding *finding);
