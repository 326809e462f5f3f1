/* A local engine's stream of events, as far as it tells of things that come and go. */
#pragma once

#include "bridge/docker/objects.h"

/* Start from {.socket = ..., .fd = -1}. */
struct docker_events {
    const char *socket;
    int fd;        /* readable when there is something to read; -1 while there is no stream */
    usec_t retry;  /* when to try for one again */
    bool has_head; /* the reply's first line has come */
    struct buf line;
    struct json *json;
};

enum docker_action {
    DOCKER_CREATED,
    DOCKER_REMOVED,
};

/* `id` and `attributes` last until the next call. */
struct docker_event {
    enum docker_type type;
    const char *id;
    enum docker_action action;
    usec_t time;                   /* in microseconds since 1970, or 0 */
    const struct json *attributes; /* a container's include its labels */
};

/* Takes the next event that has arrived, if there is one. Opens the stream when that is due. */
bool docker_events_next(struct docker_events *events, struct docker_event *event);

/* Asks the engine about the event's object, without waiting. Returns a socket on which the object
 * will come as one line, after the reply's head; or a negative errno. */
int docker_events_inspect(const struct docker_events *events, const struct docker_event *event);

void docker_events_close(struct docker_events *events);
