/* What can outlast a sandbox's name at Vercel: its sessions and its snapshots. */
#pragma once

#include "bridge/sandbox/vercel/api.h"

/* Returns 1 if the session has not ended, and 0 if it has or is no more. */
int vercel_session_lives(struct vercel *api, const char *id, struct error *error);

/* Stops the session, and waits until it has ended, with its snapshot taken. */
int vercel_stop_session(struct vercel *api, const char *id, struct error *error);

/* Adds live sessions and snapshots to the handle. `found` is from vercel_find(), whatever its
 * outcome. It fails if there may be more. */
int vercel_note_remains(struct vercel *api, const struct service_call *found, struct error *error);

/* Returns 1, and names it in `why`, if one of those in the handle is left. */
int vercel_has_remains(struct vercel *api, struct error *why);

int vercel_remove_remains(struct vercel *api, struct error *error);

/* Deletes the snapshots of a stopped store that a later one has replaced. */
void vercel_prune_snapshots(struct vercel *api);
