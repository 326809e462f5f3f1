#include "teardown/kinds/docker_watcher.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/docker/clients.h"
#include "bridge/docker/events.h"
#include "helper/base/fd.h"
#include "teardown/kinds/docker_watch.h"

/* An engine lists a thing a little before it tells of it. */
#define EVENT_TIMEOUT (500 * MILLISECOND)

struct watcher {
    struct docker_watch watch;
    struct docker_clients clients;
    struct docker_clients strays; /* of the default engine, if the run has another */
    struct docker_events events;
    struct things doubted; /* made while no one else could be blamed, and not removed since */
};

static void take_event(struct watcher *watcher, const struct docker_event *event)
{
    const char *kind = docker_type_name(event->type);
    struct thing *doubt = things_find(&watcher->doubted, kind, event->id);
    if (!event->is_create) {
        docker_watch_note(&watcher->watch, event->type, event->id, false);
        if (doubt)
            doubt->state = THING_REMOVED;
        return;
    }
    /* Asking for a volume that exists is a create too. */
    if (doubt && doubt->state == THING_UNKNOWN)
        return;
    docker_clients_sample(&watcher->clients);
    if (docker_clients_blame_others(&watcher->clients, event->type != DOCKER_VOLUME))
        docker_watch_note(&watcher->watch, event->type, event->id, true);
    else if (doubt)
        doubt->state = THING_UNKNOWN;
    else
        things_add(&watcher->doubted, THING_UNKNOWN, kind, event->id, NULL);
}

/* A client that has lost DOCKER_HOST goes to the default socket. */
static const char *other_default_socket(const char *socket)
{
    const char *path = text_after(DOCKER_DEFAULT_HOST, "unix://");
    struct stat ours;
    struct stat other;
    if (stat(path, &other) < 0)
        return NULL;
    bool is_same = socket && stat(socket, &ours) == 0 && ours.st_dev == other.st_dev &&
                   ours.st_ino == other.st_ino;
    return is_same ? NULL : path;
}

static void look_for_strays(struct watcher *watcher)
{
    struct docker_clients *strays = &watcher->strays;
    docker_clients_sample(strays);
    if (!strays->run_seen)
        return;
    docker_watch_record_obstacle(watcher->watch.journal, strays->socket,
                                 "a process of the run connected to another engine than the run's; "
                                 "if it makes nothing there, use --docker-shared",
                                 NULL);
    strays->socket = NULL;
}

/* Waits for one thing to do, and does it. Returns whether `control` is readable. */
static bool turn(struct watcher *watcher, int control, usec_t deadline)
{
    struct docker_events *events = &watcher->events;
    struct pollfd watched[] = {{control, POLLIN, 0}, {events->fd, POLLIN, 0}};
    if (events->socket)
        deadline = usec_min(deadline, events->fd >= 0 ? watcher->clients.due : events->retry);
    if (watcher->strays.socket)
        deadline = usec_min(deadline, watcher->strays.due);
    poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    if (events->fd >= 0 && clock_now() >= watcher->clients.due)
        docker_clients_sample(&watcher->clients);
    if (watcher->strays.socket && clock_now() >= watcher->strays.due)
        look_for_strays(watcher);
    struct docker_event event;
    while (docker_events_next(events, &event))
        take_event(watcher, &event);
    return watched[0].revents;
}

static bool awaits_event(const struct watcher *watcher, const struct things *things)
{
    for (size_t i = 0; i < things->count && watcher->events.fd >= 0; i++) {
        const struct thing *thing = things->items[i];
        if (docker_watch_suspects(&watcher->watch, thing) &&
            !things_find(&watcher->doubted, thing->kind, thing->id))
            return true;
    }
    return false;
}

static void conclude(struct watcher *watcher)
{
    AUTO_INVENTORY inventory = {0};
    struct error error;
    if (docker_watch_look(&watcher->watch, &inventory, &error) < 0) {
        docker_watch_fail(&watcher->watch, error.text);
        return;
    }
    turn(watcher, -1, 0);
    for (usec_t deadline = clock_after(EVENT_TIMEOUT);
         clock_now() < deadline && awaits_event(watcher, &inventory.things);)
        turn(watcher, -1, deadline);
    docker_watch_close(&watcher->watch, &inventory);
}

/* Podman has no server to watch, so its storage is only compared; the release does the second half.
 */
static void take_shim_baseline(struct journal *journal)
{
    const char *shim = record_get(journal_last(journal, "watched_shim"), "watched_shim");
    if (!shim)
        return;
    struct docker_watch watch;
    docker_watch_init(&watch, journal, shim);
    docker_watch_take_baseline(&watch);
    docker_watch_free(&watch);
}

void docker_watcher_serve(struct journal *journal, const struct processes *roots, int control)
{
    take_shim_baseline(journal);
    bool watches_engine = journal_last(journal, "watched_engine");
    struct watcher watcher = {0};
    docker_watch_init(&watcher.watch, journal, NULL);
    const struct docker_ledger *ledger = &watcher.watch.ledger;
    const char *socket = ledger->unusable ? NULL : docker_endpoint_socket(&ledger->endpoint);
    watcher.clients = (struct docker_clients){.socket = socket, .roots = roots, .relay = getppid()};
    watcher.strays = watcher.clients;
    watcher.strays.socket = other_default_socket(socket);
    watcher.events = (struct docker_events){.socket = watches_engine ? socket : NULL, .fd = -1};
    if (watcher.events.socket)
        docker_clients_sample(&watcher.clients);
    turn(&watcher, -1, 0);
    if (watches_engine)
        docker_watch_take_baseline(&watcher.watch);
    turn(&watcher, -1, 0);
    send(control, "", 1, MSG_NOSIGNAL);

    while (!turn(&watcher, control, NEVER))
        continue;
    char byte;
    if (fd_read(control, &byte, 1) == 1 && watches_engine)
        conclude(&watcher);
    docker_clients_free(&watcher.strays);
    docker_events_close(&watcher.events);
    docker_clients_free(&watcher.clients);
    things_free(&watcher.doubted);
    docker_watch_free(&watcher.watch);
}
