/* Which process is the server of a --ready helper. The command may be a wrapper that dies before
 * it, or a launcher that leaves it running as a daemon. */
#pragma once

#include "supervisor/ready/check.h"

/* Start from {0}. */
struct ready_server {
    struct ready_check checks[READY_MAX_CHECKS];
    size_t count;
    struct ready_check found; /* what the run listens on, where no check has told */
    bool is_shell;            /* the command was one when the wait ended */
    bool has_daemonised;
    usec_t forks_by_cpu_time; /* a command that has used this much is taken to stay; or 0 */
    usec_t look_at;           /* 0 unless the command has left only containers */
};

/* The first check that knows of a process, or NULL. */
struct ready_check *ready_server_witness(struct ready_server *server);

/* The checks have passed. Returns the server's pid, or 0 if it has no process in the run. */
pid_t ready_server_identify(struct run *run, struct ready_server *server);

/* Whether the process is the command and has not yet come to rest. nginx, for one, listens first
 * and daemonises afterwards. */
bool ready_server_may_yet_fork(const struct run *run, struct ready_server *server, pid_t pid);

/* To be called when the wait ends, in any way. */
void ready_server_note_command(const struct run *run, struct ready_server *server);

/* The command has exited. Returns whether the server goes on, and then makes it the command. */
bool ready_server_follow(struct run *run, struct ready_server *server);

/* A server in a container has no exit to wait for. Returns when to follow it again, or NEVER. */
usec_t ready_server_next_look(const struct run *run, const struct ready_server *server);
