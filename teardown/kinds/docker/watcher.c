#include "teardown/kinds/docker/watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/docker/clients.h"
#include "bridge/docker/events.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"
#include "teardown/kinds/docker/watch.h"

/* An engine lists a resource a little before it sends the event for it. */
#define EVENT_TIMEOUT (500 * MILLISECOND)

/* Compose makes a volume or a network a little before the containers of its project. */
#define TIE_TIMEOUT (2 * SECOND)

/* Compose is connected before and after it makes one. The samples must be this close to that. */
#define COMPOSE_MARGIN (500 * MILLISECOND)

#define INSPECT_TIMEOUT (3 * SECOND)
#define INSPECT_LIMIT (16 << 20)

#define PROJECT_LABEL "com.docker.compose.project"
#define SWARM_TASK_LABEL "com.docker.swarm.task.id"

struct watcher {
    int wake; /* -1 once the engine is being watched */
    struct docker_watch watch;
    struct docker_clients clients;
    struct docker_clients default_engine; /* of the default engine, if the run has another */
    struct docker_events events;
    /* What may be the run's is RESOURCE_UNKNOWN, with the time of its event as `generation`. If
     * someone else's Compose seems to have made it, `name` is the project. */
    struct resources doubted;
    /* Containers that may be the run's and may reach the engine, where no sample shows them. */
    struct resources hidden_clients;
};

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
    watcher->clients.due = clock_now();
}

/* Waits for the descriptors, but no longer than until a sample is due, and takes that. */
static void poll_and_sample(struct watcher *watcher, struct pollfd *watched, size_t count,
                            usec_t deadline)
{
    bool has_stream = watcher->events.fd >= 0;
    if (watcher->events.socket)
        deadline = usec_min(deadline, has_stream ? watcher->clients.due : watcher->events.retry);
    if (watcher->default_engine.socket)
        deadline = usec_min(deadline, watcher->default_engine.due);
    poll(watched, count, clock_poll_timeout(deadline));
    if (has_stream && clock_now() >= watcher->clients.due)
        docker_clients_sample(&watcher->clients);
    if (watcher->default_engine.socket && clock_now() >= watcher->default_engine.due)
        look_at_default_engine(watcher);
}

/* The event's object, or NULL. Sampling goes on, since more may be being made. */
static struct json *inspect(struct watcher *watcher, const struct docker_event *event)
{
    AUTO_CLOSE int fd = docker_events_inspect(&watcher->events, event);
    AUTO_BUF line = {0};
    struct json *object = NULL;
    for (usec_t deadline = clock_after(INSPECT_TIMEOUT); fd >= 0 && clock_now() < deadline;) {
        poll_and_sample(watcher, &(struct pollfd){fd, POLLIN, 0}, 1, deadline);
        int result = socket_read_line(fd, INSPECT_LIMIT, 0, &line);
        if (result == -ETIMEDOUT)
            continue;
        if (result < 0 ||
            (*buf_text(&line) == '{' && json_parse(line.data, line.length, &object, NULL) == 0))
            break;
        buf_resize(&line, 0);
    }
    return object;
}

static bool only_others_between(const struct watcher *watcher, usec_t from, usec_t to)
{
    for (size_t i = 0; i < watcher->hidden_clients.count; i++)
        if (watcher->hidden_clients.items[i]->state != RESOURCE_REMOVED)
            return false;
    return from > 0 && docker_clients_only_others(&watcher->clients, from, to);
}

static void clear(struct watcher *watcher, struct resource *doubt)
{
    doubt->state = RESOURCE_KEPT;
    docker_watch_note(&watcher->watch, docker_type_named(doubt->kind), doubt->id, true);
}

/* Clears the volumes that were made as a part of someone else's container, and what was made for
 * its Compose project. A mere use shows nothing, since anyone can use what the run has made. */
static void clear_parts(struct watcher *watcher, const struct json *container, usec_t created)
{
    for (const struct json *mount = json_first(json_get(container, "Mounts")); mount;
         mount = mount->next) {
        const char *name = json_text(json_get(mount, "Name"));
        struct resource *doubt =
            name ? resources_find(&watcher->doubted, docker_type_name(DOCKER_VOLUME), name) : NULL;
        if (doubt && doubt->state == RESOURCE_UNKNOWN &&
            strtoll(doubt->generation, NULL, 10) >= created)
            clear(watcher, doubt);
    }
    const char *project = docker_object_label(container, PROJECT_LABEL);
    for (size_t i = 0; project && i < watcher->doubted.count; i++) {
        struct resource *doubt = watcher->doubted.items[i];
        if (doubt->state == RESOURCE_UNKNOWN && doubt->name && text_equal(doubt->name, project))
            clear(watcher, doubt);
    }
}

/* Whether it mounts the socket or a folder above it; or has gone, so that nobody can tell. */
static bool may_reach_engine(const struct watcher *watcher, const struct json *container)
{
    AUTO_FREE char *socket = realpath(watcher->events.socket, NULL);
    if (!socket || !json_get(container, "Id"))
        return true;
    for (const struct json *mount = json_first(json_get(container, "Mounts")); mount;
         mount = mount->next) {
        const char *source = json_text(json_get(mount, "Source"));
        AUTO_FREE char *path = source ? realpath(source, NULL) : NULL;
        if (path && text_after(socket, path))
            return true;
    }
    return false;
}

/* A swarm makes its containers when no client is waiting for them. */
static void judge_container(struct watcher *watcher, const struct docker_event *event,
                            struct resource *doubt)
{
    const char *run = json_text(json_get(event->attributes, RUN_LABEL));
    if (text_equal(run, watcher->watch.journal->run))
        return;
    AUTO_JSON *container = inspect(watcher, event);
    usec_t created = docker_parse_time(json_text(json_get(container, "Created")));
    if ((run && *run) || (!json_get(event->attributes, SWARM_TASK_LABEL) &&
                          only_others_between(watcher, created, event->time))) {
        clear(watcher, doubt);
        if (created > 0)
            clear_parts(watcher, container, created);
    } else if (may_reach_engine(watcher, container)) {
        resources_add(&watcher->hidden_clients, RESOURCE_UNKNOWN, doubt->kind, doubt->id, NULL);
    }
}

/* Only a network says exactly when the engine began to make it. */
static void judge_volume_or_network(struct watcher *watcher, const struct docker_event *event,
                                    struct resource *doubt)
{
    docker_clients_sample(&watcher->clients);
    AUTO_JSON *object = inspect(watcher, event);
    usec_t created = docker_parse_time(json_text(json_get(object, "Created")));
    if (only_others_between(watcher, created, event->time))
        clear(watcher, doubt);
    else if (only_others_between(watcher, event->time - COMPOSE_MARGIN, event->time) &&
             only_others_between(watcher, event->time, event->time + COMPOSE_MARGIN))
        doubt->name = text_copy(docker_object_label(object, PROJECT_LABEL));
}

static void take_create(struct watcher *watcher, const struct docker_event *event)
{
    const char *kind = docker_type_name(event->type);
    struct resource *doubt = resources_find(&watcher->doubted, kind, event->id);
    /* Asking for a volume that exists is a create too. */
    if (doubt && doubt->state != RESOURCE_REMOVED)
        return;
    if (!doubt)
        doubt = resources_add(&watcher->doubted, RESOURCE_UNKNOWN, kind, event->id, NULL);
    doubt->state = RESOURCE_UNKNOWN;
    text_replace(&doubt->name, NULL);
    text_replace(&doubt->generation, text_format("%" PRId64, event->time));
    if (event->type == DOCKER_CONTAINER)
        judge_container(watcher, event, doubt);
    else
        judge_volume_or_network(watcher, event, doubt);
}

static void mark_removed(struct resources *resources, const struct docker_event *event)
{
    struct resource *resource = resources_find(resources, docker_type_name(event->type), event->id);
    if (resource)
        resource->state = RESOURCE_REMOVED;
}

static void take_removal(struct watcher *watcher, const struct docker_event *event)
{
    docker_watch_note(&watcher->watch, event->type, event->id, false);
    mark_removed(&watcher->doubted, event);
    mark_removed(&watcher->hidden_clients, event);
}

/* Waits for one thing to do, and does it. Returns whether `control` is readable. */
static bool turn(struct watcher *watcher, int control, usec_t deadline)
{
    struct pollfd watched[] = {
        {control, POLLIN, 0}, {watcher->events.fd, POLLIN, 0}, {watcher->wake, POLLIN, 0}};
    poll_and_sample(watcher, watched, COUNT_OF(watched), deadline);
    if (watched[2].revents)
        begin_late(watcher);
    struct docker_event event;
    for (usec_t end = clock_after(INSPECT_TIMEOUT);
         clock_now() < end && docker_events_next(&watcher->events, &event);) {
        if (event.action == DOCKER_CREATED)
            take_create(watcher, &event);
        else
            take_removal(watcher, &event);
    }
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

static bool awaits_tie(const struct watcher *watcher, const struct resources *resources)
{
    for (size_t i = 0; i < resources->count && watcher->events.fd >= 0; i++) {
        const struct resource *resource = resources->items[i];
        const struct resource *doubt =
            resources_find(&watcher->doubted, resource->kind, resource->id);
        if (doubt && doubt->name && docker_watch_suspects(&watcher->watch, resource))
            return true;
    }
    return false;
}

/* A volume that is made as a part of a container is listed before the container is. */
static bool awaits_container(const struct watcher *watcher, const struct resources *resources)
{
    for (size_t i = 0; i < resources->count && watcher->clients.sample_count > 0; i++)
        if (docker_type_named(resources->items[i]->kind) == DOCKER_VOLUME &&
            docker_watch_suspects(&watcher->watch, resources->items[i]))
            return true;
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
         clock_now() < deadline && (awaits_event(watcher, &inventory.resources) ||
                                    awaits_container(watcher, &inventory.resources));)
        turn(watcher, -1, deadline);
    for (usec_t deadline = clock_after(TIE_TIMEOUT);
         clock_now() < deadline && awaits_tie(watcher, &inventory.resources);)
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
    resources_free(&watcher.hidden_clients);
    docker_watch_free(&watcher.watch);
}
