/* The last phase of a run: the release, the receipt, what is said about it, and the exit status. */
#pragma once

#include "supervisor/run.h"

/* The tree has been cleared as far as it can be. Sets `concluded` and `exit_status`. */
void conclude_run(struct run *run);
