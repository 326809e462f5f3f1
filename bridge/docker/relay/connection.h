/* One client's connection through the relay. */
#pragma once

#include "bridge/docker/relay/relay.h"

/* Returns when either side has finished with it. The process is to exit then. */
void connection_serve(const struct relay *relay, int client);
