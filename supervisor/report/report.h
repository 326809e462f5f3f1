/* custody report */
#pragma once

#include "supervisor/options/options.h"

int report_run(const struct options *options);
