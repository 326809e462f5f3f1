/* A port that nobody uses, kept for a server that has yet to bind it. */
#pragma once

#include "helper/base/error.h"

struct port_claim {
    int port;
    int fd; /* the claim lasts while this is open */
};

/* No other claim in this network namespace gets the same port, whoever makes it, and the kernel
 * gives it to no client. */
int port_claim(struct port_claim *claim, struct error *error);
