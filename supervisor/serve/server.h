/* `custody serve`: the JSON-lines protocol behind the libraries. */
#pragma once

#include "supervisor/options/options.h"

/* Returns an exit status. */
int command_serve(const struct options *options);
