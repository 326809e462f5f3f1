/* What a batch calls a trial as it goes. Each text is one line, masked, and inert on a terminal. */
#pragma once

#include "supervisor/batch/schedule.h"

/* Adds the start of the command in a slot's report. */
void label_command(const struct json *report, struct buf *out);

/* Adds the id of a trial that is under way, or its command if it has no name. */
void label_order(const struct plan *plan, const struct order *order, struct buf *out);

/* Cuts such a text, with "..." at its end, so that it takes at most that many columns. */
void label_fit(struct buf *text, size_t columns);
