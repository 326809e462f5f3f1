/* `custody cp`: a run whose command copies to or from a held sandbox. */
#pragma once

#include "supervisor/options/options.h"

/* Checks the operands, and takes the held run from them. */
int copy_client_complete_options(struct options *options, struct error *error);

/* `context` is the struct run. Returns the status to exit with. */
int copy_client_main(void *context);
