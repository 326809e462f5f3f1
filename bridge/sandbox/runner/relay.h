/* Carrying one stream from a descriptor to another, with its end and its closed reader. */
#pragma once

#include "helper/stream/pump.h"

/* Start from RELAY_UNUSED. It must not move once it is open. */
struct relay {
    struct pump pump;
    struct outlet outlet;
    bool discards; /* it reads on, and passes nothing on */
};

#define RELAY_UNUSED ((struct relay){.pump = PUMP_UNUSED, .outlet = OUTLET_CLOSED})

/* Takes both descriptors over. Only a `to` that is not `is_shared` is made non-blocking. */
void relay_open(struct relay *relay, int from, int to, bool is_shared);
void relay_close(struct relay *relay);

void relay_watch(struct relay *relay, struct loop *loop);

/* After a turn of the loop: passes on an end or a closed reader. Returns whether all that is to be
 * passed on has been. */
bool relay_settle(struct relay *relay);

/* Passes on what is waiting now, and discards all that comes later. */
void relay_cut(struct relay *relay);
