/* Whether a request that failed is worth sending again, and when. */
#pragma once

#include "bridge/http/http.h"

/* Whether the server may have acted on it without saying so. */
bool retry_is_in_doubt(const struct http_exchange *exchange);

/* How long to wait, after `failures` earlier ones; NEVER if another attempt would not help. */
usec_t retry_delay(const struct http_exchange *exchange, int failures);
