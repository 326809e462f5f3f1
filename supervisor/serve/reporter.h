/* A run that `custody serve` started reports to its client, in events of the protocol. */
#pragma once

#include "supervisor/run/reporter.h"

extern const struct reporter serve_reporter;
