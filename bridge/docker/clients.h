/* Who has lately been connected to a local engine: the run, or someone else. An engine does not say
 * who made a thing, so this is evidence, and never enough to remove anything. */
#pragma once

#include "helper/process/process.h"

struct docker_peer;
struct docker_sample;

/* Start with the first three. */
struct docker_clients {
    const char *socket;
    const struct processes *roots; /* the run is what descends from these */
    pid_t relay;                   /* but for this one and what descends from it */
    struct docker_peer *items;
    size_t count;
    struct docker_sample
        *samples;        /* a ring of the latest that showed only other people's clients */
    size_t sample_count; /* how many there have ever been */
    usec_t due; /* when the next sample should be taken; 0 until the command may have started */
    usec_t run_seen;   /* the last time that the run was connected, or 0 */
    usec_t other_came; /* the last time that someone else made a new connection, or 0 */
};

void docker_clients_free(struct docker_clients *clients);

/* Looks at who is connected now, and sets `due`. */
void docker_clients_sample(struct docker_clients *clients);

/* Whether a sample between two times, in microseconds since 1970, showed that someone else was
 * connected and that the run was not. An engine keeps its end of a connection until it has done
 * what was asked, so the run did not ask for anything that took all that time. */
bool docker_clients_only_others(const struct docker_clients *clients, usec_t from, usec_t to);
