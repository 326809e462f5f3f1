#include "teardown/kinds/docker/watcher.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/docker/clients.h"
#include "bridge/docker/events.h"
#include "helper/base/fd.h"
#include "teardown/kinds/docker/watch.h"

/* An engine lists a resource a little before it sends the event for it. */
#define EVENT_TIMEOUT (500 * MILLISECOND)

/* Another client makes a volume or a network a little before the container that uses it. */
#define TIE_TIMEOUT (2 * SECOND)
#define TIE_INTERVAL (250 * MILLISECOND)

struct watcher {
    int wake; /* -1 once the engine is being watched */
    struct docker_watch watch;
    struct docker_clients clients;
    struct docker_clients default_engine; /* of the default engine, if the run has another */
    struct docker_events events;
    /* RESOURCE_UNKNOWN: made while no other client was seen at work. RESOURCE_REMAINING: a volume
     * or a network that someone else seems to have made. Its request may have been too short to be
     * sampled, so it becomes RESOURCE_KEPT only once it is tied to another client's container. */
    struct resources doubted;
    struct resources projects; /* the Compose projects of other clients' containers */
};

static bool awaits_tie(const struct watcher *watcher, const char *kind, const char *id)
{
    const struct resource *doubt = resources_find(&watcher->doubted, kind, id);
    return doubt && doubt->state == RESOURCE_REMAINING;
}

static void tie(struct watcher *watcher, const char *kind, const char *id)
{
    if (!awaits_tie(watcher, kind, id))
        return;
    resources_find(&watcher->doubted, kind, id)->state = RESOURCE_KEPT;
    docker_watch_note(&watcher->watch, docker_type_named(kind), id, true);
}

static void note_project(struct watcher *watcher, const char *container, const char *project)
{
    if (project && docker_watch_is_unrelated(&watcher->watch, container) &&
        !resources_find(&watcher->projects, "", project))
        resources_add(&watcher->projects, RESOURCE_KEPT, "", project, NULL);
}

static void take_create(struct watcher *watcher, const struct docker_event *event)
{
    const char *kind = docker_type_name(event->type);
    struct resource *doubt = resources_find(&watcher->doubted, kind, event->id);
    /* Asking for a volume that exists is a create too. */
    if (doubt && doubt->state != RESOURCE_REMOVED)
        return;
    docker_clients_sample(&watcher->clients);
    bool is_container = event->type == DOCKER_CONTAINER;
    bool is_others = docker_clients_blame_others(&watcher->clients, event->type != DOCKER_VOLUME);
    const char *run = json_text(json_get(event->attributes, RUN_LABEL));
    if (is_container && run && *run)
        is_others = !text_equal(run, watcher->watch.journal->run);
    if (is_container && is_others) {
        docker_watch_note(&watcher->watch, event->type, event->id, true);
        return;
    }
    if (!doubt)
        doubt = resources_add(&watcher->doubted, RESOURCE_UNKNOWN, kind, event->id, NULL);
    doubt->state = is_others ? RESOURCE_REMAINING : RESOURCE_UNKNOWN;
}

static void take_event(struct watcher *watcher, const struct docker_event *event)
{
    const char *kind = docker_type_name(event->type);
    if (event->action == DOCKER_CREATED) {
        take_create(watcher, event);
    } else if (event->action == DOCKER_REMOVED) {
        struct resource *doubt = resources_find(&watcher->doubted, kind, event->id);
        docker_watch_note(&watcher->watch, event->type, event->id, false);
        if (doubt)
            doubt->state = RESOURCE_REMOVED;
    } else if (docker_watch_is_unrelated(&watcher->watch,
                                         json_text(json_get(event->attributes, "container")))) {
        tie(watcher, kind, event->id);
    }
    if (event->type == DOCKER_CONTAINER)
        note_project(watcher, event->id, json_text(json_get(event->attributes, PROJECT_LABEL)));
}

static bool is_used_by_others(const struct watcher *watcher, const struct resources *uses,
                              const struct resource *resource)
{
    for (size_t i = 0; i < uses->count; i++) {
        const struct resource *use = uses->items[i];
        if (text_equal(use->kind, resource->kind) &&
            (text_equal(use->id, resource->id) || text_equal(use->id, resource->name)) &&
            docker_watch_is_unrelated(&watcher->watch, use->name))
            return true;
    }
    return false;
}

/* No event tells of a Compose label on a volume or a network, or of what a container will use when
 * it starts. Returns whether a suspect still lacks a tie. */
static bool take_ties(struct watcher *watcher, const struct docker_inventory *inventory)
{
    const struct resources *projects = &inventory->projects;
    for (size_t i = 0; i < projects->count; i++)
        if (docker_type_named(projects->items[i]->kind) == DOCKER_CONTAINER)
            note_project(watcher, projects->items[i]->id, projects->items[i]->name);
    bool any_left = false;
    for (size_t i = 0; i < inventory->resources.count; i++) {
        const struct resource *resource = inventory->resources.items[i];
        if (!awaits_tie(watcher, resource->kind, resource->id) ||
            !docker_watch_suspects(&watcher->watch, resource))
            continue;
        const struct resource *project = resources_find(projects, resource->kind, resource->id);
        if ((project && resources_find(&watcher->projects, "", project->name)) ||
            is_used_by_others(watcher, &inventory->uses, resource))
            tie(watcher, resource->kind, resource->id);
        else
            any_left = true;
    }
    return any_left;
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

static void look_at_default_engine(struct watcher *watcher)
{
    struct docker_clients *default_engine = &watcher->default_engine;
    docker_clients_sample(default_engine);
    if (!default_engine->run_seen)
        return;
    docker_watch_record_obstacle(watcher->watch.journal, default_engine->socket,
                                 "a process of the run connected to another engine than the run's; "
                                 "if it makes nothing there, use --docker-shared",
                                 NULL);
    default_engine->socket = NULL;
}

static void begin_late(struct watcher *watcher)
{
    watcher->wake = -1;
    watcher->events.socket = watcher->clients.socket;
    docker_watch_catch_up(&watcher->watch);
    if (watcher->events.socket)
        docker_clients_sample(&watcher->clients);
}

/* Waits for one thing to do, and does it. Returns whether `control` is readable. */
static bool turn(struct watcher *watcher, int control, usec_t deadline)
{
    struct docker_events *events = &watcher->events;
    struct pollfd watched[] = {
        {control, POLLIN, 0}, {events->fd, POLLIN, 0}, {watcher->wake, POLLIN, 0}};
    if (events->socket)
        deadline = usec_min(deadline, events->fd >= 0 ? watcher->clients.due : events->retry);
    if (watcher->default_engine.socket)
        deadline = usec_min(deadline, watcher->default_engine.due);
    poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    if (watched[2].revents)
        begin_late(watcher);
    if (events->fd >= 0 && clock_now() >= watcher->clients.due)
        docker_clients_sample(&watcher->clients);
    if (watcher->default_engine.socket && clock_now() >= watcher->default_engine.due)
        look_at_default_engine(watcher);
    struct docker_event event;
    while (docker_events_next(events, &event))
        take_event(watcher, &event);
    return watched[0].revents;
}

static bool awaits_event(const struct watcher *watcher, const struct resources *resources)
{
    for (size_t i = 0; i < resources->count && watcher->events.fd >= 0; i++) {
        const struct resource *resource = resources->items[i];
        if (docker_watch_suspects(&watcher->watch, resource) &&
            !resources_find(&watcher->doubted, resource->kind, resource->id))
            return true;
    }
    return false;
}

static void await_ties(struct watcher *watcher, const struct docker_inventory *inventory)
{
    for (usec_t deadline = clock_after(TIE_TIMEOUT);
         take_ties(watcher, inventory) && clock_now() < deadline;) {
        for (usec_t next = clock_after(TIE_INTERVAL); clock_now() < next;)
            turn(watcher, -1, next);
        AUTO_INVENTORY later = {0};
        struct error error;
        if (docker_watch_look(&watcher->watch, &later, &error) < 0)
            return;
        take_ties(watcher, &later);
    }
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
         clock_now() < deadline && awaits_event(watcher, &inventory.resources);)
        turn(watcher, -1, deadline);
    await_ties(watcher, &inventory);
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

void docker_watcher_serve(struct journal *journal, const struct processes *roots, int control,
                          int wake)
{
    take_shim_baseline(journal);
    bool watches_engine = journal_last(journal, "watched_engine");
    struct watcher watcher = {.wake = watches_engine ? -1 : wake};
    docker_watch_init(&watcher.watch, journal, NULL);
    const struct docker_ledger *ledger = &watcher.watch.ledger;
    const char *socket = ledger->unusable ? NULL : docker_endpoint_socket(&ledger->endpoint);
    watcher.clients = (struct docker_clients){.socket = socket, .roots = roots, .relay = getppid()};
    watcher.default_engine = watcher.clients;
    watcher.default_engine.socket = other_default_socket(socket);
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
    if (fd_read(control, &byte, 1) == 1 && watcher.wake < 0)
        conclude(&watcher);
    docker_clients_free(&watcher.default_engine);
    docker_events_close(&watcher.events);
    docker_clients_free(&watcher.clients);
    resources_free(&watcher.doubted);
    resources_free(&watcher.projects);
    docker_watch_free(&watcher.watch);
}
