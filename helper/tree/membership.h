/* Telling a tree's orphans from the other children of this process, once they are mixed. This also
 * defines tree_choose_tag() and tree_take_tag(). */
#pragma once

#include "helper/tree/tree.h"

#define PID_BITS 22

/* 1 if the child is the tree's, 0 if nothing shows that, or a negative errno. su and sudo reset the
 * tag, so there are other ways to show it. */
int membership_of(const struct tree *tree, pid_t child);

/* Whether nothing shows that the child is the tree's, and nothing that it is not. */
bool membership_is_doubtful(const struct tree *tree, const struct process *child);
