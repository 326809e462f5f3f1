/* The state folder, which holds one journal entry a run and is private to the user. */
#pragma once

#include "helper/base/error.h"
#include "helper/base/texts.h"

#define RUN_ID_LENGTH 16
#define ENTRY_SUFFIX ".run"

/* Its absolute path for this process, to be freed; for a user with no home that can be written, it
 * is in a temporary folder. NULL if there is none of those either. */
char *state_directory(struct error *error);

/* Returns a descriptor for the folder, having refused one that someone else can write. Without
 * `create`, a missing one is -ENOENT. */
int state_open(const char *directory, bool create, struct error *error);

/* Adds the ids of the runs that have an entry, sorted. A missing folder has none. */
int state_list(const char *directory, struct texts *runs, struct error *error);

/* The one among `runs` that `name` is, or is the beginning of; else NULL. */
const char *run_id_resolve(const struct texts *runs, const char *name, struct error *error);

bool run_id_is_valid(const char *run);
int run_id_make(char run[RUN_ID_LENGTH + 1], struct error *error);

/* The id in an entry's file name, to be freed; NULL if it is not such a name. */
char *run_id_of_entry(const char *file_name);
