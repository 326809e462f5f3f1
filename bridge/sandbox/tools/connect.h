#pragma once

#include "bridge/sandbox/tools/tools.h"

/* connect PORT: joins stdin and stdout, which are sockets, to that TCP port of the loopback
 * interface. */
extern const struct tool connect_tool;
