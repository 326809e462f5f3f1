/* Removing a folder that someone else has filled. It follows no link and enters no mount. */
#pragma once

#include <stdbool.h>

/* Start from {0}. */
struct removal_failure {
    char *obstacle; /* a path that could not be removed, a mount if there is one; to be freed */
    int failure;    /* the errno */
    bool is_mount;
};

/* Removes all that it can, at any depth. Returns whether nothing was in the way. */
bool remove_tree(const char *path, struct removal_failure *trouble);
