/* Ranks a report's trials by their median wall time. */
#pragma once

#include "supervisor/report/merge.h"

/* Sets the report's `ranking`, and each tally's `rank` and `relative`. */
void report_rank(struct report *report);
