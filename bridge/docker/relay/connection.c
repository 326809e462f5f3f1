/* One exchange goes on at a time, and both of its directions at once. The next request waits in its
 * buffer, since until the reply has begun it could as well be the input of an attach. */
#include "bridge/docker/relay/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "bridge/docker/dial.h"
#include "bridge/docker/relay/exec.h"
#include "bridge/docker/relay/flow.h"
#include "bridge/docker/relay/watch.h"
#include "bridge/http/message.h"
#include "helper/base/fd.h"
#include "helper/base/json_writer.h"

/* After a refusal, how long the client may go on sending before it reads why. */
#define REFUSAL_TIMEOUT (5 * SECOND)

enum stage {
    STAGE_IDLE,      /* the request's head is awaited */
    STAGE_GATHERING, /* the body of a create is */
    STAGE_SENT,      /* the reply's head is */
    STAGE_REPLYING,
    STAGE_RAW, /* it is no longer HTTP */
    STAGE_REFUSED,
};

struct connection {
    const struct relay *relay;
    int client;
    int engine; /* -1 until the first request */
    struct flow up;
    struct flow down;
    enum stage stage;
    struct head request;
    struct body request_body;
    struct buf held_head; /* of a create */
    struct buf held_body;
    struct head reply;
    struct body reply_body;
    struct watch watch;
    bool ending;
    usec_t deadline;
};

static bool refuse(struct connection *connection, int status, const char *why)
{
    AUTO_FREE char *message = text_format("custody: %s", why);
    AUTO_BUF body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "message", message);
    json_end_object(&writer);
    buf_format(&connection->down.out,
               "HTTP/1.1 %d Refused\r\nContent-Type: application/json\r\nConnection: close\r\n"
               "Content-Length: %zu\r\n\r\n%s\n",
               status, body.length + 1, body.data);
    connection->stage = STAGE_REFUSED;
    connection->deadline = usec_min(connection->deadline, clock_after(REFUSAL_TIMEOUT));
    return true;
}

static bool refuse_large_body(struct connection *connection)
{
    return refuse(connection, 413, "the body of a create can be at most 8 MiB under --docker");
}

static int reach_engine(struct connection *connection, struct error *error)
{
    if (connection->relay->unusable)
        return error_set(error, EINVAL, "%s", connection->relay->unusable);
    if (connection->engine < 0)
        connection->engine = docker_dial(connection->relay->endpoint, error);
    return connection->engine;
}

/* Under another path, the same server may well have another engine. */
static void send_rewritten(struct connection *connection, const char *head, const char *target,
                           const struct buf *body)
{
    AUTO_FREE char *whole = text_format("%s%s", docker_endpoint_path(connection->relay->endpoint),
                                        target ? target : connection->request.target);
    head_rewrite(head, &connection->request, whole, body, &connection->up.out);
}

/* Each of these takes what it can of what has been read, and returns whether that was anything. */

static bool take_request_head(struct connection *connection)
{
    struct flow *up = &connection->up;
    struct head *head = &connection->request;
    buf_consume(&up->in, strspn(buf_text(&up->in), "\r\n"));
    int result = head_parse_request(buf_text(&up->in), up->in.length, head);
    if (result <= 0)
        return result < 0 && refuse(connection, result == -EFBIG ? 431 : 400,
                                    "the request is not HTTP/1.1, or its head is past 1 MiB");
    struct error error;
    AUTO_FREE char *target = NULL;
    if (reach_engine(connection, &error) < 0)
        return refuse(connection, 502, error.text);
    result = watch_request(&connection->watch, head->method, head->target, &target, &error);
    if (result < 0)
        return refuse(connection, -result, error.text);

    connection->request_body = body_of_request(head);
    connection->stage = connection->watch.route.type == ROUTE_CREATE ? STAGE_GATHERING : STAGE_SENT;
    if (connection->stage == STAGE_GATHERING) {
        if (head->content_length > RELAY_MAX_BODY)
            return refuse_large_body(connection);
        buf_add(&connection->held_head, up->in.data, head->length);
        if (head->expects_continue)
            buf_add_text(&connection->down.out, "HTTP/1.1 100 Continue\r\n\r\n");
    } else if (target || *docker_endpoint_path(connection->relay->endpoint)) {
        send_rewritten(connection, up->in.data, target, NULL);
    } else {
        buf_add(&up->out, up->in.data, head->length);
    }
    buf_consume(&up->in, head->length);
    return true;
}

static bool gather_create(struct connection *connection)
{
    struct flow *up = &connection->up;
    ssize_t count =
        body_scan(&connection->request_body, up->in.data, up->in.length, &connection->held_body);
    if (count < 0)
        return refuse(connection, 400, "the request's chunks are malformed");
    if (connection->held_body.length > RELAY_MAX_BODY)
        return refuse_large_body(connection);
    buf_consume(&up->in, (size_t)count);
    if (connection->request_body.state != BODY_DONE)
        return false;

    struct error error;
    AUTO_BUF labelled = {0};
    int result = watch_create(&connection->watch, &connection->held_body, &labelled, &error);
    if (result < 0)
        return refuse(connection, -result, error.text);
    send_rewritten(connection, connection->held_head.data, NULL, &labelled);
    buf_free(&connection->held_head);
    buf_free(&connection->held_body);
    connection->stage = STAGE_SENT;
    return true;
}

/* Framing that is lost cannot be found again, so the flow ends there. */
static bool pass_body(struct flow *flow, struct body *body, struct buf *payload)
{
    ssize_t count = body_scan(body, flow->in.data, flow->in.length, payload);
    if (count < 0) {
        buf_free(&flow->in);
        flow->ended = true;
    } else if (count > 0) {
        flow_pass(flow, (size_t)count);
    }
    return count > 0;
}

static bool take_reply_head(struct connection *connection)
{
    struct flow *down = &connection->down;
    struct head *head = &connection->reply;
    int result = head_parse_reply(buf_text(&down->in), down->in.length, head);
    if (result <= 0)
        return (result < 0 || down->ended) &&
               refuse(connection, 502, "the Docker engine hung up, or did not answer in HTTP");
    flow_pass(down, head->length);
    if (connection->watch.route.type == ROUTE_EXEC_START && head->status != 100) {
        /* The Python SDK loses output that reaches it together with the head. */
        flow_write(down, connection->client);
        exec_note_pid(connection->relay, &connection->watch.engine, connection->watch.route.exec,
                      head->status);
    }
    connection->reply_body = body_of_reply(head, connection->request.method);
    if (connection->reply_body.state == BODY_ENDLESS && !connection->watch.pending)
        connection->stage = STAGE_RAW;
    else if (head->status >= 200)
        connection->stage = STAGE_REPLYING;
    return true;
}

static bool pass_reply(struct connection *connection)
{
    struct flow *down = &connection->down;
    struct body *body = &connection->reply_body;
    AUTO_BUF payload = {0};
    bool moved = pass_body(down, body, connection->watch.pending ? &payload : NULL);
    if (payload.length > 0)
        watch_reply(&connection->watch, payload.data, payload.length);
    if (body->state != BODY_DONE && !(body->state == BODY_ENDLESS && down->ended))
        return moved;
    watch_finish(&connection->watch, connection->reply.status);
    if (connection->request_body.state != BODY_DONE)
        return moved;
    connection->stage = STAGE_IDLE;
    return true;
}

static bool step(struct connection *connection)
{
    struct flow *up = &connection->up;
    switch (connection->stage) {
    case STAGE_IDLE:
        return !connection->ending && !connection->down.ended && take_request_head(connection);
    case STAGE_GATHERING:
        return gather_create(connection);
    case STAGE_SENT:
        return pass_body(up, &connection->request_body, NULL) || take_reply_head(connection);
    case STAGE_REPLYING:
        return pass_body(up, &connection->request_body, NULL) || pass_reply(connection);
    case STAGE_RAW:
        buildkit_follow(&connection->watch.buildkit, &up->in, &connection->down.in);
        flow_pass(up, up->in.length);
        flow_pass(&connection->down, connection->down.in.length);
        return false;
    default:
        buf_resize(&up->in, 0);
        return false;
    }
}

static bool awaits_outcome(const struct connection *connection)
{
    return connection->watch.pending &&
           (connection->stage == STAGE_SENT || connection->stage == STAGE_REPLYING);
}

/* An engine takes a half-close for a cancel. That is right for a build, but the outcome of a create
 * must be heard. */
static void pass_ends(struct connection *connection)
{
    struct flow *up = &connection->up;
    bool is_create = connection->watch.route.type == ROUTE_CREATE;
    bool is_over =
        connection->ending || (up->ended && (up->in.length == 0 || connection->down.broken));
    if (is_over && !is_create && connection->engine >= 0)
        flow_close(up, connection->engine);
    if (up->closed)
        buildkit_hang_up(&connection->watch.buildkit, connection->relay);
    if (connection->down.ended || connection->stage == STAGE_REFUSED)
        flow_close(&connection->down, connection->client);
}

static bool is_finished(const struct connection *connection)
{
    const struct flow *up = &connection->up;
    const struct flow *down = &connection->down;
    if (clock_now() >= connection->deadline)
        return true;
    if (awaits_outcome(connection) && !down->ended)
        return false;
    bool client_is_done = up->ended && up->out.length == 0;
    if (connection->ending || (down->broken && client_is_done))
        return true;
    if (connection->stage == STAGE_RAW || connection->stage == STAGE_REFUSED)
        return down->closed && (client_is_done || up->broken);
    if (connection->stage == STAGE_IDLE || connection->stage == STAGE_GATHERING)
        return (up->ended || down->ended) && down->out.length == 0;
    return down->closed;
}

static short wanted(const struct flow *reading, const struct flow *writing)
{
    bool has_room = reading->out.length == 0 && reading->in.length <= HEAD_MAX_BYTES;
    return (short)((has_room && !reading->ended ? POLLIN : 0) |
                   (writing->out.length ? POLLOUT : 0));
}

static void wait_and_read(struct connection *connection)
{
    short of_client = wanted(&connection->up, &connection->down);
    short of_engine = wanted(&connection->down, &connection->up);
    /* The client is watched for a hang-up until it has hung up. */
    bool watches_client = of_client || !connection->down.broken;
    struct pollfd watched[] = {
        {watches_client ? connection->client : -1, of_client, 0},
        {of_engine ? connection->engine : -1, of_engine, 0},
        {connection->ending ? -1 : connection->relay->control, POLLIN, 0},
    };
    poll(watched, COUNT_OF(watched), clock_poll_timeout(connection->deadline));
    if ((of_client & POLLIN) && (watched[0].revents & ~POLLOUT))
        flow_read(&connection->up, connection->client);
    if ((of_engine & POLLIN) && (watched[1].revents & ~POLLOUT))
        flow_read(&connection->down, connection->engine);
    if ((watched[0].revents & (POLLHUP | POLLERR)) &&
        !(of_client & POLLIN && !connection->up.ended))
        connection->down.broken = true;
    if (watched[2].revents) {
        connection->ending = connection->down.broken = true;
        connection->deadline = usec_min(connection->deadline, clock_after(RELAY_TIMEOUT));
    }
}

static void free_flow(struct flow *flow)
{
    buf_free(&flow->in);
    buf_free(&flow->out);
}

static void free_connection(struct connection *connection)
{
    fd_close(&connection->engine);
    free_flow(&connection->up);
    free_flow(&connection->down);
    head_free(&connection->request);
    head_free(&connection->reply);
    buf_free(&connection->held_head);
    buf_free(&connection->held_body);
    watch_close(&connection->watch);
}

void connection_serve(const struct relay *relay, int client)
{
    struct connection connection = {
        .relay = relay, .client = client, .engine = -1, .watch.relay = relay, .deadline = NEVER};
    do {
        wait_and_read(&connection);
        while (step(&connection))
            continue;
        flow_write(&connection.up, connection.engine);
        flow_write(&connection.down, client);
        /* A request that could not be written whole was never carried out. */
        if (connection.up.broken && connection.stage == STAGE_SENT)
            watch_finish(&connection.watch, 0);
        pass_ends(&connection);
    } while (!is_finished(&connection));
    if (connection.down.ended && connection.watch.route.type == ROUTE_BUILD)
        watch_finish(&connection.watch, connection.reply.status);
    free_connection(&connection);
}
