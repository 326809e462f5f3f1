/* ssh://[USER@]HOST[:PORT][/SOCKET], taken apart. */
#pragma once

#include <stdbool.h>

/* Start from {0}. The strings are owned, and all but `host` may be NULL. */
struct ssh_address {
    char *user;
    char *host;
    char *port;
    char *socket;
};

#define AUTO_SSH_ADDRESS __attribute__((cleanup(ssh_address_free))) struct ssh_address

void ssh_address_free(struct ssh_address *address);

/* Refuses a password, and a user or host that could be taken for an option or act on a shell: ssh
 * puts both into a ProxyCommand unquoted. `address` must be freed in any case. */
bool ssh_address_parse(struct ssh_address *address, const char *text);
