/* A run from the command line reports on custody's own stdout and stderr. */
#pragma once

#include "supervisor/options/options.h"

/* Calls run_supervise() with that reporter. */
int supervise_from_terminal(const struct options *options);
