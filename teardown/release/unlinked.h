/* An inner run that cannot write the outer's entry, as under another user. For as long as it may
 * own something, it keeps a note for the outer run in public folders and in shared memory. A note
 * never causes a removal: it only keeps the outer release from being verified. */
#pragma once

#include "helper/process/process.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

/* What to call an outer run whose id is not known, after one of its processes. To be freed. */
char *unlinked_name_after(pid_t pid, int64_t start);

/* The same, after the tag of its processes. */
char *unlinked_name_by_tag(uint64_t tag);

/* `outer` is the outer run's id, or such a name. */
int unlinked_leave_note(struct journal *journal, const char *outer, struct error *error);

/* The inner run's entry is being deleted. Does nothing if it left no note. */
void unlinked_report_end(const struct journal *journal, bool verified);

/* Adds an unknown resource for each note that is addressed to this run. */
void unlinked_find(const struct release_context *context, struct resources *found);
