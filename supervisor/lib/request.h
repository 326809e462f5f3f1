/* The request that begins a run or a retry. Each function returns 0 or a negative errno. */
#pragma once

#include "helper/base/buf.h"
#include "supervisor/lib/options.h"

/* A server has one run, so one id does. */
#define REQUEST_ID "0"

/* `streams` holds the server's number for each stream, or -1 for /dev/null. */
int request_start(struct buf *line, const custody_options *options, const char *const *argv,
                  const int streams[STREAM_COUNT], struct error *error);

int request_retry(struct buf *line, const custody_options *options, const char *id,
                  struct error *error);
