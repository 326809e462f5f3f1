/* Who has lately been connected to a local engine: the run, or someone else. An engine does not say
 * who made a thing, so this is evidence, and never enough to remove anything. */
#pragma once

#include "helper/process/process.h"

struct docker_peer;

/* Start with the first three. */
struct docker_clients {
    const char *socket;
    const struct processes *roots; /* the run is what descends from these */
    pid_t relay;                   /* but for this one and what descends from it */
    struct docker_peer *items;
    size_t count;
    usec_t sampled;    /* when the last sample was taken; 0 before the first */
    usec_t due;        /* when the next should be */
    usec_t gap_ended;  /* the last time that samples were too far apart */
    usec_t run_seen;   /* the last time that the run was connected, or 0 */
    usec_t other_seen; /* the same for someone else */
    usec_t other_came; /* the last time that someone else made a new connection, or 0 */
};

void docker_clients_free(struct docker_clients *clients);

/* Looks at who is connected now, and sets `due`. */
void docker_clients_sample(struct docker_clients *clients);

/* Whether what was made a moment ago was made by someone else. `is_slow` says that its maker must
 * have been connected for several samples. */
bool docker_clients_blame_others(const struct docker_clients *clients, bool is_slow);
