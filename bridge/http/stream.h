/* A plain byte stream to a server, through whatever proxy and TLS a request to it would use. */
#pragma once

#include "bridge/http/http.h"

/* Returns a blocking, close-on-exec socket, or a negative errno with only the cause in `problem`.
 * The request is not sent. A thread carries the bytes and each half-close, until both directions
 * have ended. The caller has SIGPIPE blocked, and does not fork afterwards. */
int http_stream_open(const struct http_request *request, usec_t deadline, struct error *problem);
