/* The check log=REGEX. */
#pragma once

#include "supervisor/ready/check.h"

extern const struct ready_kind ready_log_kind;

/* Shows a line of the helper's output to a check of that kind. */
void ready_log_hear(struct ready_check *check, const char *line, size_t length);
