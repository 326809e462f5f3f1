/* One direction of a relayed connection: what has been read, and what is ready to be written. */
#pragma once

#include "helper/base/buf.h"

/* Start from {0}. */
struct flow {
    struct buf in;
    struct buf out;
    size_t sent; /* of `out` */
    bool ended;  /* its source has no more */
    bool broken; /* its destination takes no more, so what is ready is dropped */
    bool closed; /* the end has been passed on */
};

/* One read that does not block. */
void flow_read(struct flow *flow, int from);

/* Makes the first `count` bytes that were read ready to be written. */
void flow_pass(struct flow *flow, size_t count);

/* One write that does not block. */
void flow_write(struct flow *flow, int to);

/* Passes the end on as a half-close, once all before it has been written. */
void flow_close(struct flow *flow, int to);
