/* Cuts a stream into bounded lines of UTF-8. How the stream was split changes nothing. */
#pragma once

#include "helper/base/buf.h"

enum line_status {
    LINE_OK,
    LINE_MALFORMED, /* within the limit, but not UTF-8 */
    LINE_TOO_LONG,  /* reported once, as soon as it is certain; the rest of the line is skipped */
};

/* `bytes` has no LF or CRLF and is followed by a NUL. For LINE_TOO_LONG it is the line's start. */
typedef void line_handler(void *context, enum line_status status, const char *bytes, size_t length);

/* Start from {.limit = ..., .handler = ..., .context = ...}. */
struct lines {
    size_t limit; /* in bytes, without the LF or CRLF */
    line_handler *handler;
    void *context;
    struct buf partial;
    bool skipping;
};

void lines_feed(struct lines *lines, const char *bytes, size_t length);

/* The stream has ended: delivers a last line that has no LF. */
void lines_finish(struct lines *lines);

void lines_free(struct lines *lines);
