/* What a containment mode needs of a test's surroundings. */
#pragma once

#include "tests/support/harness.h"

/* Skips unless runs can have the mode. For "cgroup" and "auto", the test moves into a cgroup of its
 * own, $CGROUP, which is delegated to its user and removed at the end. */
void need_mode(const char *mode);

/* No run has left a directory in $CGROUP. */
void assert_no_cgroup_left(void);

/* The keeper of the run whose front is the job, even if the command is in a PID namespace. */
struct process keeper_of(const struct job *job);

/* Kills the front and the keeper so that neither can release. */
void kill_both(struct job *job);

/* Makes each journal entry one from an earlier boot. */
void pretend_reboot(void);
