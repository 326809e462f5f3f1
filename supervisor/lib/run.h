/* What is behind custody_run. */
#pragma once

#include <pthread.h>

#include "helper/base/json.h"
#include "supervisor/lib/channel.h"

/* The events that a run keeps. All that the caller is told comes from them. */
enum event_kind {
    EVENT_ACCEPTED,
    EVENT_STARTED,
    EVENT_HANDSHAKE,
    EVENT_EXIT,
    EVENT_RELEASED,
    EVENT_TAIL,
    EVENT_KIND_COUNT,
};

struct event {
    struct json *document; /* NULL until it has come */
    char *object;          /* the handshake or the receipt, as it was written */
};

struct custody_run {
    pid_t host;
    struct channel channel;
    int pipes[STREAM_COUNT]; /* the host's ends, until they are taken */
    struct event events[EVENT_KIND_COUNT];
    bool in_progress; /* the server has our request, and has not had its last word on it */
    bool release_asked;
    bool tail_asked;
    struct json *tail_given; /* holds the string that custody_tail() last returned */
    int failure;             /* once set, no event is taken in again */
    struct error error;
};

/* Keeps the thread from being cancelled until the end of the scope, where it would leave a
 * descriptor open or a child unreaped. */
#define HOLD_CANCELLATION                                                                          \
    __attribute__((cleanup(cancellation_restore), unused)) int cancellation = cancellation_hold()

static inline int cancellation_hold(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancellation_restore(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}
