/* Carries channels over one stream, in the same way on both sides. Each direction of a channel has
 * a window, so whatever comes on the stream can be taken at once. Nothing that comes is trusted. */
#pragma once

#include <poll.h>

#include "bridge/sandbox/inside/link.h"

/* The inside's first line. The link sends nothing until it has come. */
#define MUX_GREETING_START "custody inside "
#define MUX_GREETING MUX_GREETING_START CUSTODY_VERSION "\n"

#define MUX_MAX_CHANNELS (2048 * LINK_MAX_CHANNELS)
#define MUX_WINDOW (512 * 1024)
#define MUX_READ_SIZE (256 * 1024)

/* A channel's number is free again once END and REFUSE have each gone both ways. */
enum mux_frame_type {
    MUX_DATA = 1, /* `value` bytes follow */
    MUX_CREDIT,   /* `value` more bytes may be sent */
    MUX_END,      /* no more data will be sent */
    MUX_REFUSE,   /* no more data will be taken */
    MUX_ALIVE,
    MUX_OPEN,  /* to the inside: a process with `value` channels, from `channel` on */
    MUX_SETUP, /* to the inside: `channel` is whether it is shared, `value` the heartbeat in ms */
};

/* Both sides are the same build, so this travels as it is. */
struct mux_frame {
    uint32_t type;
    uint32_t channel;
    uint32_t value;
};

struct mux_channel {
    bool is_open;
    int fd;
    struct buf waiting;  /* what came, and the socket has not taken yet */
    uint32_t may_send;   /* what is left of the other side's window */
    uint32_t may_come;   /* and of this side's */
    uint32_t uncredited; /* delivered since the last credit */
    bool sent_end, sent_refuse, got_end, got_refuse;
};

/* Start from {.in = ..., .out = ...}. Neither of those blocks, and SIGPIPE is blocked. */
struct mux {
    int in, out;
    /* Takes MUX_OPEN and MUX_SETUP, and says whether it was in order. NULL refuses them. */
    bool (*obey)(void *context, const struct mux_frame *frame);
    void *context;

    struct mux_channel *channels;
    size_t count;
    struct pollfd *watched;
    struct buf unsent;
    struct mux_frame frame; /* the one that is coming */
    size_t header_length;
    uint32_t data_left;
};

void mux_free(struct mux *mux);

/* The first of LINK_MAX_CHANNELS free numbers, or -1. */
int mux_find_room(const struct mux *mux);

/* Takes a socket over as that channel; -1 ends it at once. False, with `fd` closed, if the number
 * cannot be used. */
bool mux_attach(struct mux *mux, uint32_t number, int fd);

void mux_send(struct mux *mux, enum mux_frame_type type, uint32_t channel, uint32_t value);

/* Takes bytes from the stream. False if they break the protocol. */
bool mux_receive(struct mux *mux, const char *bytes, size_t length);

enum {
    MUX_INPUT = 1,  /* `in` is readable */
    MUX_OTHER = 2,  /* `other` is */
    MUX_BROKEN = 4, /* `out` cannot be written to */
};

/* Waits once, moves what the channels and `out` are ready for, and returns some of the above. */
int mux_step(struct mux *mux, int other, usec_t deadline);

/* Lets this process have a descriptor for each channel, as far as its hard limit allows. */
void mux_raise_file_limit(void);
