/* The runs and retries that the server has going, and their events on the way to the client. */
#pragma once

#include <sys/resource.h>

#include "helper/stream/outlet.h"
#include "supervisor/protocol/channel.h"
#include "supervisor/run/keeper_socket.h"
#include "supervisor/serve/request.h"

#define SESSIONS_MAX 16384

struct session {
    char *id;     /* NULL once its last event has been passed on */
    char *run;    /* NULL until it is accepted, and for a retry */
    int channel;  /* -1 once it has ended */
    pid_t worker; /* 0 once it is reaped */
    bool cancelled;
    struct channel_line line;
    struct buf orders; /* link messages that the channel has had no room for */
};

/* Start from {.client = OUTLET_CLOSED}. */
struct sessions {
    struct session **items;
    size_t count;
    struct outlet client;
    struct rlimit open_files; /* as it was before the server raised it */
    bool closing;
    bool abandoned;  /* even the runs that were only waiting for a reader have been told */
    bool unverified; /* a release was, since it began to close */
};

struct session *sessions_find(const struct sessions *sessions, const char *id);

/* Forks the worker for a start or a retry whose details have been read. */
int sessions_start(struct sessions *sessions, struct request *request, struct error *error);

/* Never blocks or loses it, though one that repeats an order still waiting counts once. */
void session_give_order(struct session *session, struct message order);

/* When the session's channel is ready: sends waiting orders, and passes on what has come. */
void sessions_receive(struct sessions *sessions, struct session *session);

void sessions_reap(struct sessions *sessions);

/* Drops those that are over. */
void sessions_tidy(struct sessions *sessions);

/* Has every run release itself, as on its owner's death. */
void sessions_close(struct sessions *sessions);

/* The same, but a run that has been released goes on waiting for a late reader of its output. */
void sessions_wind_up(struct sessions *sessions);

/* `id` may be NULL. */
void sessions_send_error(struct sessions *sessions, const char *id, const char *code,
                         const char *message, bool is_final);
