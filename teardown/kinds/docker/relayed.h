/* Recording in the journal what the relay saw created, and reading it back at the release. */
#pragma once

#include "bridge/docker/relay/relay.h"
#include "teardown/kinds/docker/release.h"

/* Writes down where the run's relay listens, for the runs inside it. */
int docker_relayed_announce(struct journal *journal, const char *host, struct error *error);

/* If `ledger` names the relay of a run that this one is inside, puts the real engine in its place:
 * the relay will be gone by the time of a sweep. */
void docker_relayed_find_real_engine(struct docker_ledger *ledger, const struct journal *journal);

/* Serves as the run's relay, for the engine in the entry, once a byte on `control` says that it is
 * there. `wake` is for docker_watch_demand(), or -1. */
void docker_relayed_serve(struct journal *journal, int listener, int control, int wake);

/* Whether the entry has a create or a build whose outcome is not known. */
bool docker_relayed_is_busy(struct journal *journal);

/* Adds an unknown for each of those that cannot be shown to have come about. To be asked before
 * the survey, so that the survey sees whatever has. */
int docker_relayed_check_pending(struct docker_release *release, struct resources *found,
                                 struct error *error);
