/* The last lines that a failure printed, for the forms that go to a terminal. */
#pragma once

#include "supervisor/report/merge.h"

/* Keeps those of the tally's first failure that printed any, for the first few tallies. */
void last_output_keep(struct report *report, struct tally *tally, const struct json *result);

/* Indented lines that do nothing to a terminal, or "". */
const char *last_output(const struct report *report, const struct tally *tally);
