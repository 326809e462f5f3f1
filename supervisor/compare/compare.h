/* custody compare */
#pragma once

#include "supervisor/options/options.h"

int compare_run(const struct options *options);
