/* Writes a file or a tree as a tar archive. */
#pragma once

#include "helper/base/error.h"
#include "helper/tar/header.h"

/* The name of the archive's first entry, which the others are below. */
#define TAR_TOP "top"

/* Follows `path` if it is a link, and no link below it. Leaves out sockets, pipes and devices. What
 * cannot be opened is left out too, and is the failure that it returns once the rest is written.
 * `progress` may be NULL. */
int tar_pack(const char *path, int out, tar_progress *progress, struct error *error);
