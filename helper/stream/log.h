/* A stream kept in a file: masked, and not made until there is something in it. A stream that
 * passes the limit loses its middle. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "helper/mask/stream.h"
#include "helper/mask/tail.h"

/* Start from LOG_UNUSED, and set the first four. */
struct log {
    char *path; /* owned */
    mode_t mode;
    int64_t limit;
    struct secrets *secrets;

    struct mask_stream *mask;
    struct tail *end;
    int fd;
    int64_t bytes; /* of the stream, before masking */
    int64_t kept;
    bool is_cut;
    int failure; /* an errno, or 0 */
};

#define LOG_UNUSED ((struct log){.fd = -1})

/* A pump's listener, with the log as its context. No bytes mean the end. */
void log_feed(void *context, const char *bytes, size_t length);

void log_free(struct log *log);
