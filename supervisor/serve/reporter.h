/* What a run tells the client of `custody serve`. For a run from the command line, nothing. */
#pragma once

#include "supervisor/run/run.h"
#include "teardown/resource/verdict.h"

static inline bool run_is_served(const struct run *run)
{
    return run->channel.id != NULL;
}

void events_accepted(struct run *run);
void events_started(struct run *run);
void events_handshake(struct run *run);
void events_tail(struct run *run);

/* Tells of the command's exit if it has come and has not been told. */
void events_exit(struct run *run);

/* With all that custody has said. `facts` is from receipt_facts(). */
void events_released(struct run *run, const char *facts, const struct outcome *outcome);

/* Says why a run could not be set up: as an event, or else on stderr. */
void events_refused(struct run *run, const struct error *error);
