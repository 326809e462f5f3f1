/* What the relay does about one request beyond passing it on. Calls may block on the engine. */
#pragma once

#include "bridge/docker/relay/buildkit.h"
#include "bridge/docker/relay/relay.h"
#include "bridge/docker/relay/route.h"
#include "helper/base/lines.h"
#include "helper/base/texts.h"

/* Start from {.relay = ...}. */
struct watch {
    const struct relay *relay;
    struct route route;
    char *pending; /* the request whose outcome is not yet known, or NULL */
    struct docker_engine engine;
    bool connected;
    char *engine_root;   /* its data folder, once that is known */
    bool is_fresh;       /* the volume that is being created had no folder */
    struct buf reply;    /* of a create */
    struct lines output; /* of a build */
    struct texts before; /* the containers that were there when the build began */
    bool in_doubt;       /* something that it made may have been missed */
    struct buildkit_use buildkit;
};

/* With the request's head. Sets `*target`, to be freed, if the request is to get another. A failure
 * gives the HTTP status, negated, with which the request is refused. */
int watch_request(struct watch *watch, const char *method, const char *old_target, char **target,
                  struct error *error);

/* For ROUTE_CREATE, with its whole body: adds the body to send instead. Fails likewise. */
int watch_create(struct watch *watch, const struct buf *body, struct buf *labelled,
                 struct error *error);

/* With each piece of the reply's payload while `pending`, before the client gets it. */
void watch_reply(struct watch *watch, const char *bytes, size_t length);

/* The reply is whole; or, with status 0, the engine never got the request. */
void watch_finish(struct watch *watch, int status);

/* Forgets the request. One that is pending stays unsettled. */
void watch_free(struct watch *watch);

/* The same at the end of the connection. */
void watch_close(struct watch *watch);
