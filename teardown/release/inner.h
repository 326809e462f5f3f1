/* A run inside this one. It writes itself into the outer run's entry when it starts, and the outer
 * release finishes whatever it left. */
#pragma once

#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind inner_kind;

/* If this process is inside a live run of the same user, ties the new run to it. CUSTODY_RUN names
 * that run; with `search`, it is also looked for when the environment was cleared. `search` is for
 * a run that owns more than processes, which leaves a note for an outer run that it cannot join. */
int inner_join_outer(struct journal *journal, bool search, struct error *error);

/* Tells the outer run, if there is one, that this entry is being deleted. `reason` is why it is
 * unverified, or NULL. */
void inner_report_end(const struct journal *journal, const char *reason);

/* Whether a run has ever joined this one. */
bool inner_has_any(struct journal *journal);
