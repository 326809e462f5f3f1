/* Where HTTP/1.1 messages begin and end: just enough to pass them on, in bounded memory. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "helper/base/buf.h"

#define HEAD_MAX_BYTES ((size_t)1 << 20)

/* Start from {0}. */
struct head {
    size_t length; /* with its empty line */
    char *method;  /* these two for a request */
    char *target;
    int status; /* for a reply */
    bool is_chunked;
    bool has_length;
    uint64_t content_length;
    bool expects_continue;
};

void head_free(struct head *head);

/* Each returns 1 with a whole head, 0 if more is needed, -EFBIG past the limit, or -EPROTO for one
 * that is malformed or could be framed in two ways. */
int head_parse_request(const char *bytes, size_t length, struct head *head);
int head_parse_reply(const char *bytes, size_t length, struct head *head);

/* Adds the request's head with another target. With a `body`, that follows in place of its own. */
void head_rewrite(const char *bytes, const struct head *head, const char *target,
                  const struct buf *body, struct buf *out);

enum body_state {
    BODY_DONE,
    BODY_COUNTED,
    BODY_ENDLESS, /* until the connection closes */
    BODY_CHUNK_START,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_LINE,
    BODY_CHUNK_DATA,
    BODY_CHUNK_END,
    BODY_TRAILER_START,
    BODY_TRAILER_LINE,
};

struct body {
    enum body_state state;
    uint64_t left;
};

struct body body_of_request(const struct head *head);
struct body body_of_reply(const struct head *head, const char *request_method);

/* Returns how many of the bytes belong to the body, or -EPROTO. Adds their payload to `payload`
 * unless that is NULL. How the bytes were split changes nothing. */
ssize_t body_scan(struct body *body, const char *bytes, size_t length, struct buf *payload);
