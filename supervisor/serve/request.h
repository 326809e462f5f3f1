/* One request of the protocol, checked. docs/protocol.md describes them. */
#pragma once

#include "helper/base/json.h"
#include "supervisor/options/options.h"

#define REQUEST_MAX_BYTES ((size_t)4 << 20)

enum request_op {
    OP_START,
    OP_RETRY,
    OP_RELEASE,
    OP_CANCEL,
    OP_SIGNAL,
    OP_TAIL,
};

struct request_stream {
    int fd;           /* -1 unless it is a descriptor */
    const char *path; /* NULL unless it is a path */
};

/* Start from {0}. The strings live in `document`. */
struct request {
    struct json *document;
    const char *id; /* set as soon as it is known to be usable, even if parsing then fails */
    enum request_op op;
    int signal;
    const char *run;
    bool force;
    struct options options;
    struct request_stream streams[3];
};

#define AUTO_REQUEST __attribute__((cleanup(request_free))) struct request

void request_free(struct request *request);

/* Reads the op and the id. A failure is the error `malformed`. */
int request_parse(struct request *request, const char *line, size_t length, struct error *error);

/* Reads the rest of a start or a retry. A failure is the error `refused`. */
int request_read_details(struct request *request, struct error *error);

/* Adds a message about the request to `out`, masked by all that has been read of it. */
void request_mask(const struct request *request, const char *text, struct buf *out);
