/* Engines at ssh:// addresses. As for the docker CLI, a connection is the system's ssh running
 * `docker system dial-stdio` there. It never prompts. */
#pragma once

#include "bridge/docker/endpoint.h"

/* The connections made for one piece of work. Start from {.endpoint = ...}. */
struct ssh_logins {
    const struct docker_endpoint *endpoint;
    struct ssh_login *items;
    size_t count;
};

/* Ends and reaps every ssh, and whatever it started. */
void ssh_logins_end(struct ssh_logins *logins);

/* Starts one that carries the other end of the socket `stream`, without waiting for it. A failed
 * login shows as the end of the stream. */
int ssh_log_in(struct ssh_logins *logins, int stream, struct error *cause);

/* After a connection has failed: puts what ssh last complained of in `cause`, if it did. */
void ssh_explain(struct ssh_logins *logins, struct error *cause);
