/* custody batch: many runs, each released before its slot is used again. */
#pragma once

#include "supervisor/options/options.h"

int batch_run(const struct options *options);
