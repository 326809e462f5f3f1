/* --ready url=URL: an HTTP server answers with 2xx or 3xx. */
#pragma once

#include "supervisor/ready/check.h"

extern const struct ready_kind ready_url_kind;
