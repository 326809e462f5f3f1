#include "bridge/docker/events.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "bridge/docker/dial.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/base/socket.h"
#include "helper/base/texts.h"

#define LINE_LIMIT (16 << 20)
#define RETRY_INTERVAL SECOND
#define FILTERS "{\"event\":[\"create\",\"destroy\",\"remove\"]}"

void docker_events_close(struct docker_events *events)
{
    fd_close(&events->fd);
    buf_free(&events->line);
    json_free(events->json);
    events->json = NULL;
    events->has_head = false;
}

/* In HTTP/1.0 the reply is not chunked, so each object in it is a line. */
static int send_request(const struct docker_events *events, struct buf *request)
{
    struct error cause;
    buf_add_text(request, " HTTP/1.0\r\nHost: docker\r\n\r\n");
    int fd = docker_dial_socket(events->socket, clock_after(RETRY_INTERVAL), &cause);
    if (fd < 0 || send(fd, request->data, request->length, MSG_NOSIGNAL) >= 0)
        return fd;
    fd_close(&fd);
    return -EPIPE;
}

/* With `since`, nothing is lost before the engine gets to the request. */
static void subscribe(struct docker_events *events)
{
    struct timespec now;
    AUTO_BUF request = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    buf_format(&request, "GET /events?since=%lld.%09ld&filters=", (long long)now.tv_sec,
               now.tv_nsec);
    quote_url(&request, FILTERS);
    events->retry = clock_after(RETRY_INTERVAL);
    int fd = send_request(events, &request);
    events->fd = fd < 0 ? -1 : fd;
}

int docker_events_inspect(const struct docker_events *events, const struct docker_event *event)
{
    AUTO_BUF request = {0};
    buf_format(&request, "GET /%ss/", docker_type_name(event->type));
    quote_url(&request, event->id);
    buf_add_text(&request, event->type == DOCKER_CONTAINER ? "/json" : "");
    return send_request(events, &request);
}

static bool parse(struct docker_events *events, struct docker_event *event)
{
    json_free(events->json);
    events->json = NULL;
    if (json_parse(events->line.data, events->line.length, &events->json, NULL) < 0)
        return false;
    const char *action = json_text(json_get(events->json, "Action"));
    event->type = docker_type_named(json_text(json_get(events->json, "Type")));
    const struct json *actor = json_get(events->json, "Actor");
    event->id = json_text(json_get(actor, "ID"));
    event->attributes = json_get(actor, "Attributes");
    int64_t nanoseconds = 0;
    json_integer(json_get(events->json, "timeNano"), &nanoseconds);
    event->time = nanoseconds / 1000;
    if (text_equal(action, "create"))
        event->action = DOCKER_CREATED;
    else if (text_equal(action, "destroy") || text_equal(action, "remove"))
        event->action = DOCKER_REMOVED;
    else
        return false;
    return event->type != DOCKER_TYPES && event->id;
}

bool docker_events_next(struct docker_events *events, struct docker_event *event)
{
    if (events->fd < 0 && events->socket && clock_now() >= events->retry)
        subscribe(events);
    while (events->fd >= 0) {
        int result = socket_read_line(events->fd, LINE_LIMIT, 0, &events->line);
        if (result == -ETIMEDOUT)
            return false;
        bool is_refused = result >= 0 && !events->has_head && !strstr(events->line.data, " 200");
        if (result < 0 || is_refused) {
            docker_events_close(events);
            events->retry = is_refused ? NEVER : clock_after(RETRY_INTERVAL);
            return false;
        }
        events->has_head = true;
        bool is_event = parse(events, event);
        buf_resize(&events->line, 0);
        if (is_event)
            return true;
    }
    return false;
}
