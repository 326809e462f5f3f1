/* HTTP requests. Calls block, end by their deadline whatever the server does, follow no redirect,
 * need no signal, and leave no descriptor open. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/clock.h"
#include "helper/base/error.h"

/* For https. The paths name PEM files, and each may be NULL. */
struct http_tls {
    char *authority; /* trusted in place of the system's authorities */
    char *certificate;
    char *key;
    bool skip_verify;
};

struct http_request {
    const char *method;
    const char *url;            /* http or https; proxy variables apply unless it is local */
    const char *unix_socket;    /* connect here in place of the URL's host; or NULL */
    const struct http_tls *tls; /* or NULL */
    const char *const *headers; /* "Name: value", ended by NULL; or NULL */
    const char *body;           /* or NULL */
    size_t body_length;
    size_t reply_limit; /* a longer body fails with -EFBIG */
};

/* Start from {.request = ...}. */
struct http_exchange {
    struct http_request request;
    int result; /* 0 if a whole reply came, of any status; -ETIMEDOUT at the deadline */
    int status;
    struct buf headers;
    struct buf body;
    struct error problem; /* only the cause: the caller knows whom it was asking, and why */
};

struct http_batch {
    struct http_exchange *exchanges;
    size_t count;
    size_t parallel; /* how many may be under way at once */
    usec_t deadline;

    /* If set, called once for each exchange as it ends. It may move the deadline. */
    void (*finished)(struct http_batch *batch, size_t index);
    /* If set, called whenever connections may have been made. A failure ends the batch. */
    int (*connected)(struct http_batch *batch, struct error *problem);
    void *context;
};

/* Makes all the requests, sharing connections. Each has its own `result`. */
void http_call_all(struct http_batch *batch);

/* The value of the reply's header with this name in any case, to be freed; or NULL. */
char *http_header(const struct http_exchange *exchange, const char *name);

/* Frees the reply. */
void http_exchange_free(struct http_exchange *exchange);
