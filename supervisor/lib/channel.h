/* Lines to and from one `custody serve`. Each function returns a negative errno on failure. */
#pragma once

#include "helper/base/buf.h"
#include "supervisor/lib/child.h"

/* Start from {.socket = -1}. */
struct channel {
    int socket;
    struct child server;
    struct buf input;
    size_t searched; /* how much of `input` is known to hold no line end */
};

/* Sends all of `line`, or else nothing more can be sent. -EPIPE if the server has gone. */
int channel_send(struct channel *channel, const char *line, size_t length);

/* Waits until `input` begins with a whole line, and returns its length with the line end. Fails
 * with -ETIMEDOUT, -ENOMEM, -EMSGSIZE past `limit`, or -EPIPE at the end; none loses a byte. */
ssize_t channel_peek(struct channel *channel, size_t limit, usec_t deadline);

/* Drops the line that channel_peek() gave. */
void channel_drop(struct channel *channel, size_t length);

/* Tells the server that no request will follow, on which it releases its run and exits. Unlike a
 * close, that gets through while a fork of the host has a copy of the socket. */
void channel_hang_up(struct channel *channel);

/* Discards all that comes until the server has gone. Needs no memory. */
void channel_drain(struct channel *channel);

/* Closes the socket, and reaps the server, which is killed if it has not exited by `deadline`. */
void channel_close(struct channel *channel, usec_t deadline);
