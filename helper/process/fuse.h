/* FUSE mounts, which stay in the mount table, dead, when their daemon is killed. */
#pragma once

#include "helper/base/texts.h"

/* Names each FUSE mount that there is now, in one text to be freed. NULL if they cannot be listed.
 */
char *fuse_list_mounts(void);

/* Adds the mount points of those that are dead and were not among `before`. */
int fuse_find_dead(const char *before, struct texts *paths);
