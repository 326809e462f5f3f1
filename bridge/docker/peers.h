/* Who is connected to a unix socket, as the kernel's sock_diag tells any user. */
#pragma once

#include <stdint.h>

/* The inodes of a connection's two ends. `client` is 0 once the client has closed its end. */
struct peer {
    uint32_t server;
    uint32_t client;
};

/* Calls `visit` for each connection that the server at `path` has accepted and not yet closed.
 * Clients in other network namespaces are not seen. Returns 0 or a negative errno. */
int peers_each(const char *path, void (*visit)(struct peer peer, void *context), void *context);
