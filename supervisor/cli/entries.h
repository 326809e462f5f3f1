/* The journal as the commands that manage runs see it. */
#pragma once

#include "helper/base/json_writer.h"
#include "teardown/journal/journal.h"

/* Start from {0}. */
struct entries {
    char *directory;
    struct texts runs;
};

#define AUTO_ENTRIES __attribute__((cleanup(entries_free))) struct entries

/* Lists the runs that `names` stand for, or all if there are none. A name is an id, or a beginning
 * that only one id has. Says what is wrong, and returns false, if that cannot be done. */
bool entries_select(struct entries *entries, const struct texts *names);
void entries_free(struct entries *entries);

/* "running"; "kept" on purpose; "unverified" if its release failed; "abandoned" if it never had
 * one. */
const char *entry_state(const struct journal *journal);

/* Ends the line, and writes it to stdout. */
void print_json(struct buf *json);
