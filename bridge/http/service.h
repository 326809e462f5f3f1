/* Requests to a paid service's JSON API: bounded in time and size, repeated where that is safe and
 * could help, and never sent anywhere but to the service. */
#pragma once

#include "bridge/http/http.h"
#include "helper/base/json.h"
#include "helper/base/texts.h"
#include "helper/mask/secrets.h"

#define SERVICE_TIMEOUT (20 * SECOND)
#define SERVICE_REPLY_LIMIT ((size_t)16 << 20)
#define SERVICE_MAX_PAGES 1000

/* Start from SERVICE_CLOSED. It belongs to one process: a fork must open its own. */
struct service {
    const char *title;          /* "Daytona", for messages */
    const char *advice;         /* what to do about a 401 or 403 */
    const char *vendor;         /* for trust_shares_domain(), or NULL */
    char *url;                  /* with no slash at its end */
    struct texts headers;       /* sent with each request */
    const struct http_tls *tls; /* or NULL */
    const char *proxy;          /* or NULL */
    struct secrets *secrets;    /* masked in what it says */
    int interrupt;       /* once it is readable, requests and pauses fail with -EINTR; or -1 */
    usec_t busy_timeout; /* how long 429s may draw out a call with no timeout of its own; or 0 */
    struct http_pool pool;
    struct secrets *own_secrets; /* stands in where there are no others */
};

#define SERVICE_CLOSED ((struct service){.interrupt = -1})
#define AUTO_SERVICE __attribute__((cleanup(service_close))) struct service

/* Sets the address and any bearer token. Refuses plain http unless it is to this machine. */
int service_open(struct service *service, const char *url, const char *token, struct error *error);
void service_close(struct service *service);

/* Adds a header, unless the value holds a byte that a header cannot. */
int service_add_header(struct service *service, const char *name, const char *value,
                       struct error *error);

/* Start from {.method = ..., .path = ...}. The strings are borrowed. */
struct service_call {
    const char *method;
    const char *path; /* with its query; quote_url() what goes into it */
    const char
        *base; /* in place of the service's address, and refused unless it is the service's */
    const char *body;         /* JSON, or NULL */
    const char *content_type; /* in place of application/json; or NULL */
    const char *header;       /* one more, whole; or NULL */

    /* Doing it twice could do harm. It is sent again only if it is known to have done nothing. */
    bool is_unrepeatable;
    usec_t timeout;      /* for all attempts; 0 is SERVICE_TIMEOUT */
    usec_t each_timeout; /* for one, after which another may be made; 0 is all that is left */
    size_t reply_limit;  /* 0 is SERVICE_REPLY_LIMIT */

    /* As in http.h. Once it has been called, no further attempt is made. */
    bool (*receive)(void *context, const char *bytes, size_t length);
    void *context;

    int status;       /* of the last attempt; 0 if it had no whole reply */
    bool is_in_doubt; /* some attempt was sent, and neither its success nor its refusal was heard */
    struct buf reply;
    struct json *json; /* the reply, if it is JSON */
};

#define AUTO_SERVICE_CALL __attribute__((cleanup(service_call_free))) struct service_call

void service_call_free(struct service_call *call);

/* Returns 0 for 2xx. Otherwise `error` has the service's own words, masked. A connection's failure,
 * 408, 429 and 5xx are tried again, with backoff and jitter, and no sooner than the service asks.
 */
int service_perform(struct service *service, struct service_call *call, struct error *error);

/* For a request that was made another way: takes its outcome as service_perform() would. */
int service_take_reply(const struct service *service, struct service_call *call,
                       struct http_exchange *exchange, struct error *error);

/* Reports a 2xx reply that lacks `what`. */
int service_nonsense(const struct service *service, const struct service_call *call,
                     const char *what, struct error *error);

struct service_listing {
    const char *path;  /* with a query, to which "&cursor=" is added */
    const char *items; /* the reply's member that holds them */
    const struct json *(*cursor)(const struct json *reply); /* of the next page; null at the end */
    void (*each)(void *context, const struct json *item);
    void *context;
};

/* Goes through all the pages. It fails unless it saw the last one. */
int service_list(struct service *service, const struct service_listing *listing,
                 struct error *error);

/* For polling. Waits a little longer each time, from 20 ms to `longest`; `*pause` starts as 0.
 * Returns -ETIMEDOUT, without waiting, once `deadline` has passed; or -EINTR. */
int service_pause(const struct service *service, usec_t *pause, usec_t longest, usec_t deadline);
