/* Covering a shared folder, such as /tmp, with an empty one, in a new mount namespace. */
#pragma once

#include "helper/base/error.h"
#include "helper/base/texts.h"

/* What is still needed of a covered folder, as absolute paths. Those that lead elsewhere, to
 * nothing, or to the covered folder itself are ignored. Start from {0}. */
struct shown_paths {
    struct texts writable;
    struct texts read_only;
    struct texts emptied; /* folders that are made anew */
};

#define AUTO_SHOWN_PATHS __attribute__((cleanup(shown_paths_free))) struct shown_paths
void shown_paths_free(struct shown_paths *paths);

/* Mounts a tmpfs on `place`, if that exists. If the current directory is below it, it must be among
 * the paths, and is entered again. */
int private_mounts_cover(const char *place, const struct shown_paths *paths, struct error *error);
