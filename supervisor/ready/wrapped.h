/* Notices the death of a server whose wrapper lives on, as in `server & sleep infinity`. */
#pragma once

#include "supervisor/ready/check.h"

/* Start from {.fd = -1}. */
struct wrapped_server {
    struct ready_check *check; /* the one that found its socket; NULL if there is none to follow */
    struct process process;
    int fd;            /* readable once it has died */
    usec_t give_up_at; /* 0 unless it has died, and another process may yet take its place */
    usec_t look_at;
};

/* Follows the process that the check found listening, unless that is the command. */
void wrapped_server_follow(struct wrapped_server *server, struct ready_check *check);
void wrapped_server_forget(struct wrapped_server *server);

/* Returns when the loop's turn must end, or NEVER. */
usec_t wrapped_server_watch(struct wrapped_server *server, struct loop *loop);

/* Once the server is gone for good, makes that the end of the helper. */
void wrapped_server_advance(struct wrapped_server *server);
