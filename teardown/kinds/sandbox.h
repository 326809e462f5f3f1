/* A sandbox of any backend. One of the run's own is destroyed; one that is kept on purpose is only
 * listed, and has an entry of its own (see teardown/kinds/kept.h). */
#pragma once

#include "bridge/sandbox/backend.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind sandbox_kind;

/* Writes down the sandbox and its handle. */
int sandbox_record(struct journal *journal, const struct sandbox *sandbox, struct error *error);

/* Fills in the handle from the newest such record in an entry that has been read. */
void sandbox_recall(const struct journal *journal, struct sandbox *sandbox);

/* A command in a shared sandbox is ended by the release unless it is written down as having ended.
 */
int sandbox_record_command(struct journal *journal, const struct sandbox *sandbox,
                           int64_t command_tag, bool has_ended, struct error *error);

/* Releases only a dead run's own sandbox, and marks it as done with. The entry must be claimed. */
int sandbox_release_now(struct journal *journal, struct secrets *secrets, struct error *error);

/* Whether the run used a sandbox that keeps running, with whatever finished commands left in it. */
bool sandbox_is_shared(const struct journal *journal);
