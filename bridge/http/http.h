/* HTTP requests. Calls block, end by their deadline whatever the server does, follow no redirect,
 * need no signal, and leave no descriptor open outside a pool. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/clock.h"
#include "helper/base/error.h"

#define HTTP_AGENT "custody/" CUSTODY_VERSION

/* For https. The paths name PEM files, and each may be NULL. */
struct http_tls {
    char *authority; /* trusted in place of the system's authorities */
    char *certificate;
    char *key;
    bool is_inline;    /* those three hold the PEM text itself */
    char *server_name; /* what the certificate must be for, in place of the URL's host; or NULL */
    bool skip_verify;
};

struct http_request {
    const char *method;
    const char *url;            /* http or https; proxy variables apply unless it is local */
    const char *unix_socket;    /* connect here in place of the URL's host; or NULL */
    const char *proxy;          /* in place of the proxy variables; or NULL */
    const struct http_tls *tls; /* or NULL */
    const char *const *headers; /* "Name: value", ended by NULL; or NULL */
    const char *body;           /* or NULL */
    size_t body_length;
    size_t reply_limit;   /* a longer body fails with -EFBIG */
    bool is_unrepeatable; /* it gets a new connection: on an old one, libcurl may send it twice */

    /* If set, it gets the body of a 2xx reply as that comes, in place of `body`, with no limit.
     * Returning false ends the exchange with -ECANCELED. */
    bool (*receive)(void *context, const char *bytes, size_t length);
    void *context;
};

/* Start from {.request = ...}. */
struct http_exchange {
    struct http_request request;
    int result; /* 0 if a whole reply came, of any status; -ETIMEDOUT at the deadline */
    int status;
    bool is_untrusted; /* the server's certificate was refused */
    bool was_sent;     /* some of it, so the server may have acted */
    int local_port;    /* the one that was connected to, if that is on this machine; else 0 */
    struct buf headers;
    struct buf body;
    struct error problem; /* only the cause: the caller knows whom it was asking, and why */
};

/* Connections that outlast a batch. Start from {0}. Not all are close-on-exec, and a fork must not
 * use them. */
struct http_pool {
    void *connections;
};

struct http_batch {
    struct http_exchange *exchanges;
    size_t count;
    size_t parallel; /* how many may be under way at once */
    usec_t deadline;
    const int *interrupt;   /* if set, a descriptor that ends the batch with -EINTR once readable */
    struct http_pool *pool; /* if set, connections stay open in it */

    /* If set, called once for each exchange as it ends. It may move the deadline. */
    void (*finished)(struct http_batch *batch, size_t index);
    /* If set, called whenever connections may have been made. A failure ends the batch. */
    int (*connected)(struct http_batch *batch, struct error *problem);
    void *context;
};

/* Makes all the requests, sharing connections. Each has its own `result`. */
void http_call_all(struct http_batch *batch);

void http_pool_close(struct http_pool *pool);

/* The value of the reply's header with this name in any case, to be freed; or NULL. */
char *http_header(const struct http_exchange *exchange, const char *name);

/* Frees the reply. */
void http_exchange_free(struct http_exchange *exchange);
