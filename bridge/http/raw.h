/* An HTTP request whose reply is a stream, on a socket that is connected already. libcurl cannot
 * hand such a stream over. */
#pragma once

#include "bridge/http/http.h"
#include "bridge/http/message.h"

/* Start from {.fd = -1}. */
struct raw {
    int fd;
    struct head head;
    struct body body;
    struct buf early;    /* what came after the head */
    struct buf *headers; /* if set, it gets the head as it came */
};

#define AUTO_RAW __attribute__((cleanup(raw_close))) struct raw

void raw_close(struct raw *raw);

/* Sends the request's method, URL, headers and body, and reads the reply's head. As in an exchange,
 * `problem` gets only the cause. */
int raw_request(struct raw *raw, const struct http_request *request, usec_t deadline,
                struct error *problem);

/* Adds more of the reply's body. Returns 1, 0 at its end, or a negative errno. */
int raw_read_body(struct raw *raw, usec_t deadline, struct buf *payload);
