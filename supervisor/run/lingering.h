/* The wait for what is still finishing when the command, or a helper's --exec, has exited. */
#pragma once

#include "supervisor/run/run.h"

static inline bool lingering_is_under_way(const struct run *run)
{
    enum phase phase = run->shared->life.phase;
    return phase == PHASE_LINGERING || phase == PHASE_EXEC_LINGERING;
}

/* Both return whether there is something to wait for. */
bool lingering_begin(struct run *run);
bool lingering_look(struct run *run);

/* NEVER unless the wait is under way. */
usec_t lingering_next_look(const struct run *run);

/* The wait is being ended early: notes in `cut_off` what had not finished. */
void lingering_cut_short(struct run *run);
