/* The checks listen, port=N and socket=PATH. The kernel accepts connections for a socket that
 * listens, so they make none, and a server that takes only one client keeps it. */
#pragma once

#include "supervisor/ready/check.h"

extern const struct ready_kind ready_listen_kind;
extern const struct ready_kind ready_port_kind;
extern const struct ready_kind ready_socket_kind;

/* Finds who has the check's port or socket now. Returns whether the run does, and sets `pid`. */
bool ready_find_listener_again(struct ready_check *check);

/* For a check that has not passed: if somebody else has its port or socket, names them in `seen`.
 */
void ready_explain_listener(struct ready_check *check);
