/* The last phase of a run: the release, the receipt, what is said about it, and the exit status. */
#pragma once

#include "supervisor/run/run.h"
#include "teardown/resource/verdict.h"

/* The tree has been cleared as far as it can be. Sets `concluded` and `exit_status`, and fills in
 * `outcome`. Returns the text of receipt_facts(), to be freed; NULL if nobody needs it. */
char *conclude_run(struct run *run, struct outcome *outcome);

/* Says that a helper which was up has ended by itself. That does not wait for the release. */
void conclude_report_early_exit(struct run *run);
