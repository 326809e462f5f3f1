/* The client's side of WebSocket frames, with the channels of v5.channel.k8s.io: the first byte of
 * each message says which stream the rest belongs to. */
#pragma once

#include <stdint.h>

#include "helper/base/buf.h"

#define WEBSOCKET_STATUS_LIMIT 65536

enum channel {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_STATUS,
    CHANNEL_COUNT,
    CHANNEL_CLOSE = 255, /* followed by the one that has ended */
};

enum opcode {
    OPCODE_CONTINUATION,
    OPCODE_TEXT,
    OPCODE_BINARY,
    OPCODE_CLOSE = 8,
    OPCODE_PING,
    OPCODE_PONG,
};

/* Start from {0}. No frame is held back until it is whole, so their sizes do not matter. */
struct websocket {
    struct buf channels[CHANNEL_COUNT]; /* what has come, for the caller to take */
    struct buf ping;                    /* the last one's payload */
    bool owes_pong;
    bool is_closed;

    unsigned char header[10];
    size_t header_length;
    uint64_t left; /* of the frame's payload */
    bool is_in_message;
    int channel; /* -1 before the message's first byte */
};

/* Returns 0 or -EPROTO. How the bytes were split changes nothing. */
int websocket_feed(struct websocket *socket, const char *bytes, size_t length);
void websocket_free(struct websocket *socket);

/* Adds one masked frame of less than 64 KiB. */
void websocket_frame(struct buf *out, enum opcode opcode, const char *bytes, uint16_t length);
