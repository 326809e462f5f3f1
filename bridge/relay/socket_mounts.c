#include "bridge/relay/socket_mounts.h"

void relay_rewrite_socket_mounts(const struct relay *relay, struct buf *body)
{
    (void)relay;
    (void)body;
}
