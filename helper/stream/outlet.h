/* Writing to a descriptor that is shared with other programs, without ever blocking on it and
 * without making it non-blocking for them. */
#pragma once

#include "helper/base/buf.h"

enum outlet_way {
    OUTLET_DIRECT,  /* a file, or a pipe that was opened again for this process alone */
    OUTLET_SOCKET,  /* has a flag for one call */
    OUTLET_GUARDED, /* anything else: a timer interrupts a write that blocks */
};

/* Start from OUTLET_CLOSED. */
struct outlet {
    int fd;
    enum outlet_way way;
    struct buf pending; /* add to this, then flush */
    int failure;        /* the errno that closed it, or 0 */
    bool lost_output;   /* something that it was given never got through */
};

#define OUTLET_CLOSED ((struct outlet){.fd = -1})

/* Takes a descriptor of its own for what `fd` leads to. */
int outlet_open(struct outlet *outlet, int fd);
void outlet_close(struct outlet *outlet);

/* Writes as much as goes now. After an error the outlet is closed, and drops what it is given. */
void outlet_flush(struct outlet *outlet);

/* Whether output was lost for another reason than that its reader had gone. */
bool outlet_has_failed(const struct outlet *outlet);

/* Closes the outlet because of `failure`. */
void outlet_break(struct outlet *outlet, int failure);
