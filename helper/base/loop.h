/* One turn of an event loop: name what to watch, then wait once. Start from {0} each turn. */
#pragma once

#include <poll.h>
#include <stddef.h>

#include "helper/base/clock.h"

#define LOOP_MAX_WATCHES 40

/* A handler must allow for an earlier one of the same turn having closed its descriptor. */
typedef void loop_handler(void *context, int events);

struct loop {
    struct pollfd fds[LOOP_MAX_WATCHES];
    loop_handler *handlers[LOOP_MAX_WATCHES];
    void *contexts[LOOP_MAX_WATCHES];
    size_t count;
};

/* Does nothing for a negative `fd`. Handlers run in the order of these calls. */
void loop_watch(struct loop *loop, int fd, short events, loop_handler *handler, void *context);

/* Waits until something is ready or `deadline` has come, and runs the handlers. */
void loop_turn(struct loop *loop, usec_t deadline);
