/* Telling the processes that are finishing their work from those that are idle, by sampling them
 * repeatedly. docs/run.md describes the rules. */
#pragma once

#include "helper/process/activity.h"

/* How often to look. */
#define LINGER_INTERVAL (30 * MILLISECOND)

/* Start from {0}. */
struct linger_watch {
    ino_t outside; /* see activity_read() */
    usec_t bound;  /* the longest that the wait may take */
    usec_t looked_at;
    usec_t busy_at; /* when something was last seen to be working */
    struct processes seen;
    struct linger_sample *samples; /* one for each of `seen` */
};

void linger_begin(struct linger_watch *linger, ino_t outside, usec_t bound);
void linger_free(struct linger_watch *linger);

/* Takes a look at `processes`. Returns whether they are still worth waiting for. */
bool linger_look(struct linger_watch *linger, const struct processes *processes);

/* After the last look: names those that were still working through the command's output, if any. */
void linger_name_unfinished(const struct linger_watch *linger, struct error *names);
