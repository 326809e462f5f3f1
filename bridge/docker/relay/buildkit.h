/* Tells whether a client left BuildKit in the middle of a build. A client that dies closes its
 * connection like any other, so the sign is a request or a gRPC call that has had no answer. */
#pragma once

#include <stdint.h>

#include "bridge/docker/relay/relay.h"
#include "helper/base/buf.h"

#define BUILDKIT_MAX_CALLS 256
#define FRAME_HEAD_LENGTH 9

/* Where one direction of an HTTP/2 connection stands. */
struct frames {
    size_t to_skip;
    unsigned char head[FRAME_HEAD_LENGTH];
    size_t head_length;
};

/* Start from {0}. */
struct buildkit_use {
    char *name; /* the value of its RELAY_BUILDKIT; NULL unless it is under way */
    bool is_grpc;
    struct frames up;
    struct frames down;
    uint32_t unanswered[BUILDKIT_MAX_CALLS];
    size_t unanswered_count;
    bool lost_count;
};

int buildkit_begin(struct buildkit_use *use, const struct relay *relay, bool is_grpc,
                   struct error *error);

/* With all that each side sends once the connection is no longer HTTP/1.1. */
void buildkit_follow(struct buildkit_use *use, const struct buf *up, const struct buf *down);

/* The request has had its whole reply, or never reached the engine. */
void buildkit_settle(struct buildkit_use *use, const struct relay *relay);

/* The connection is over. */
void buildkit_hang_up(struct buildkit_use *use, const struct relay *relay);
