/* The ports of this machine that lead to a run's containers. */
#pragma once

#include "teardown/journal/journal.h"

#define MAX_PUBLISHED_PORTS 256

struct published_port {
    int port;
    bool is_served; /* the engine accepts connections before the container's server does */
};

/* Start from {0}. */
struct published_ports {
    struct published_port items[MAX_PUBLISHED_PORTS];
    size_t count;
    bool has_no_container; /* the engine has answered, and none that may be the run's is up */
};

/* Asks the engine, and so may wait. A failure leaves ports out. If no container is up, `log`
 * gets the end of the output of the newest that has exited, not masked. */
void docker_list_published(struct journal *journal, struct published_ports *ports, struct buf *log);
