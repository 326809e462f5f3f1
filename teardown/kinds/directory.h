/* A private folder that custody makes for the run, such as its TMPDIR. */
#pragma once

#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind directory_kind;

/* Where the run's folder for `purpose` goes, under this process's TMPDIR; to be freed. */
char *directory_path(const char *run, const char *purpose);

/* The same, but under /tmp if that would leave no room in the name of a socket inside it. */
char *directory_path_for_sockets(const char *run, const char *purpose);

int directory_record(struct journal *journal, const char *path, struct error *error);

/* Makes a folder that is already recorded, with mode 0700. */
int directory_make(const char *path, struct error *error);

/* If the path of a folder leaves little room in the name of a socket inside it, records and makes a
 * short link to it in /tmp. Returns the link's path, to be freed, or NULL. */
char *directory_shorten(struct journal *journal, const char *path);

/* Records the folder, and then makes it with mode 0700. */
int directory_create(struct journal *journal, const char *path, struct error *error);
