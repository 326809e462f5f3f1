/* Finds what is missing from a report, and what makes its figures hard to trust. */
#pragma once

#include "supervisor/report/merge.h"

void report_take_notes(struct report *report);
