/* Carries descriptors 0, 1 and 2 over the connection of an exec. Others may share them, so they
 * stay blocking, and each is used only once it is ready. */
#pragma once

#include "bridge/http/raw.h"

/* Start from {.raw = ...}. */
struct streams {
    struct raw *raw;  /* its `early` holds the frames that have come */
    size_t delivered; /* how much of that is done with */
    size_t frame_left;
    int frame_target;
    bool has_ended;   /* the engine will send no more */
    bool was_refused; /* some output could not be written, and was dropped */
    bool has_lost;    /* the same, but never cleared */

    /* If set, it ends stderr and the input. Its first byte is not in it again. */
    const char *token;
    size_t matched; /* how much of it has come, and is held back */

    char input[32768];
    size_t input_length;
    size_t input_sent;
    bool input_has_ended;
};

/* Returns after `timeout`; after `stalled_timeout` if output is waiting for its reader by then;
 * or as soon as the engine's stream ends or output is refused. */
void streams_carry(struct streams *streams, usec_t timeout, usec_t stalled_timeout);

/* For when the command has ended. Takes in what the engine sends within `timeout`, however slow
 * the reader, and delivers all of it. */
void streams_drain(struct streams *streams, usec_t timeout);
