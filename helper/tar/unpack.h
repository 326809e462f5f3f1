/* Extracts a tar archive that is not trusted: one file, or one folder and what is below it.
 *
 * Nothing is written outside the destination. Each entry is made by its last name alone, in a
 * folder that an earlier entry opened, and no link is followed. No device, pipe or setuid file is
 * made. */
#pragma once

#include "helper/base/error.h"
#include "helper/base/texts.h"
#include "helper/tar/header.h"

/* The links on the way to a destination are the user's, but only those that are there before
 * anything is extracted. So it is opened first. */
struct tar_destination {
    const char *path;
    int folder;        /* the deepest one on the path that exists */
    struct texts rest; /* the names after that */

    /* May be set once it is open. Says whether to extract an entry, whose `path` is from the top.
     * If it refuses a folder, it must refuse what is in it. */
    bool (*admits)(void *context, const char *path, const struct tar_entry *entry);
    void *context;
};

int tar_destination_open(struct tar_destination *destination, const char *path,
                         struct error *error);
void tar_destination_close(struct tar_destination *destination);

/* What is copied gets the destination's name; or `name` inside it, if that is a folder. A `name` of
 * "." stands for that folder itself. Fails with -ENODATA if the archive is cut short. `progress`
 * may be NULL. */
int tar_unpack(int in, const struct tar_destination *destination, const char *name,
               tar_progress *progress, struct error *error);
