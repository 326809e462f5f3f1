/* Feeding the lifecycle, and doing what each of its phases asks for. */
#pragma once

#include "supervisor/run/run.h"

/* Steps the lifecycle, and enters the phase that it moves to. */
void phases_dispatch(struct run *run, enum event event);

/* Acts on every deadline that has come. */
void phases_check_time(struct run *run);

/* Ends the run if it has met a limit. */
void phases_check_limits(struct run *run);
usec_t phases_next_deadline(const struct run *run);

/* Reaps, and reports the exits and an empty tree. */
void phases_collect_children(struct run *run);

/* Starts listening for a helper's handshake, or carries on from what a dead keeper had heard. */
void phases_listen(struct run *run);

/* Takes a handshake, with its line end, that an attachment wrote for the helper. */
void phases_give_handshake(struct run *run, const struct buf *line);
