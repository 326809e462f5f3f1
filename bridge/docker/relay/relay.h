/* A relay between a command and a Docker engine. It labels each create, learns of what cannot be
 * labelled, and passes everything else through. Each connection has a process of its own. */
#pragma once

#include "bridge/docker/endpoint.h"

#define RELAY_MAX_BODY ((size_t)8 << 20)
#define RELAY_MAX_CONNECTIONS 512

/* How long a create that is under way is waited for once the relay is told to end. */
#define RELAY_TIMEOUT (12 * SECOND)

enum relay_news {
    RELAY_CREATING,   /* a create with this request label is about to be sent */
    RELAY_BUILDING,   /* a classic build is; the value is only a token */
    RELAY_SETTLED,    /* the outcome of one of those, or of a RELAY_BUILDKIT, is known */
    RELAY_CONTAINER,  /* this container is the run's; its anonymous volumes have not been told */
    RELAY_VOLUME,     /* so is this anonymous volume; only old journals have it */
    RELAY_MADE,       /* the container or network with this id is the run's */
    RELAY_FRESH,      /* the volume that this request is about to create has no folder yet */
    RELAY_NEW_VOLUME, /* this volume is the run's: see volumes_describe_new() */
    RELAY_BUILDKIT,   /* a client has turned to BuildKit: "TIME-PID", by process_clock() */
    RELAY_BUILD_CUT,  /* it left with a build perhaps under way: that value, and " TIME" */
    RELAY_EXEC,       /* a note on an exec; see exec.h */
    RELAY_NEWS_COUNT,
};

struct relay {
    int listener;
    int control; /* its end of file ends the relay; it stays open until every process has gone */
    const char *run;
    const struct docker_endpoint *endpoint;
    const char *unusable; /* why the endpoint cannot be used, or NULL */

    /* Writes it down. If that fails, the request does not go on. */
    int (*tell)(void *context, enum relay_news news, const char *value, struct error *error);
    void *context;

    const char *path; /* of its own socket, or NULL */

    /* Told of a container that has the engine's own socket, before it can start. May be NULL. */
    int (*tell_exposed)(const struct relay *relay, const char *container);
    int wake; /* for its use */
};

/* Serves until `control` ends and the creates under way have settled. Signals must be blocked. */
void relay_serve(const struct relay *relay);
