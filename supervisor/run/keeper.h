/* The process that is the command's parent and performs the release. */
#pragma once

#include "supervisor/run/run.h"

/* Each returns when the release is over and `shared` has the exit status. */
void keeper_run(struct run *run);

/* One turn of its loop, for an attachment that waits while the run is being prepared. */
void keeper_turn(struct run *run, usec_t deadline);

/* In the front, whose keeper has died and whose orphans it has inherited. */
void keeper_take_over(struct run *run);
