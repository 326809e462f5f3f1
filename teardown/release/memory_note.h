/* An inner run's note in System V shared memory, which reaches an outer run that sees other
 * folders, and outlasts its writer as a file does. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "teardown/journal/journal.h"

struct memory_note {
    char outer[64];
    char run[RUN_ID_LENGTH + 1];
    char directory[PATH_MAX];
    char is_lost; /* the run ended unverified */
};

int memory_note_write(const struct journal *journal, const char *outer);

/* Removes this run's note, or marks it as lost. */
void memory_note_end(const struct journal *journal, bool verified);

/* Calls `visit` with each note and its writer, and removes the note if that returns true. */
void memory_note_each(bool (*visit)(const struct memory_note *note, uid_t user, void *context),
                      void *context);
