/* Checking the options of `custody sandbox` and `custody exec`. */
#pragma once

#include "supervisor/options/options.h"

/* Takes the backend or the run off the front of the operands, and refuses an option that the
 * backend cannot honour. */
int sandbox_complete_options(struct options *options, struct error *error);

/* Whether the backend, once found, can honour the option of that name. */
bool sandbox_honours(const struct options *options, const char *name);
