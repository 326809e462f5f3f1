/* custody report */
#pragma once

#include "supervisor/options.h"

int report_run(const struct options *options);
