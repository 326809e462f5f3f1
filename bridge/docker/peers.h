/* Who is connected to a unix socket, as the kernel's sock_diag tells any user. */
#pragma once

#include <stdint.h>

/* Calls `visit` with the inode of the client's end of each connection to the socket at `path`.
 * Clients in other network namespaces are not seen. Returns 0 or a negative errno. */
int peers_each(const char *path, void (*visit)(uint32_t inode, void *context), void *context);
