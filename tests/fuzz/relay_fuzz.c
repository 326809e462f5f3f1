/* A whole relayed connection. The input is what the client sends, `~~`, and what the engine does.
 * The engine is one end of a socket pair, and the relay's own questions to it fail. */
#include <errno.h>
#include <sys/socket.h>

#include "bridge/docker/relay/connection.h"
#include "bridge/docker/relay/label.h"
#include "bridge/docker/relay/route.h"
#include "bridge/http/message.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "tests/fuzz/fuzz.h"

#define RUN "0123456789abcdef"

int __wrap_docker_dial(const struct docker_endpoint *endpoint, struct error *error);
int __wrap_docker_connect(struct docker_engine *engine, struct error *error);

static int undialled = -1;

int __wrap_docker_dial(const struct docker_endpoint *endpoint, struct error *error)
{
    (void)endpoint;
    (void)error;
    return fd_take(&undialled);
}

int __wrap_docker_connect(struct docker_engine *engine, struct error *error)
{
    (void)engine;
    return error_set(error, ECONNREFUSED, "there is no engine");
}

static int tell(void *requests, enum relay_news news, const char *value, struct error *error)
{
    (void)error;
    if (news == RELAY_CREATING)
        texts_add(requests, value);
    return 0;
}

/* Returns the far end of a socket that has said all this. */
static int peer_saying(struct bytes bytes, int *near)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(fd_write_all(pair[0], bytes.data, bytes.length) == 0 && shutdown(pair[0], SHUT_WR) == 0);
    *near = pair[1];
    return pair[0];
}

/* Whether the body is whole. In pieces it must have the same end and payload as at once. */
static bool take_body(struct bytes *stream, struct body body, struct buf *payload)
{
    struct body again = body;
    AUTO_BUF pieces = {0};
    ssize_t length = body_scan(&body, stream->data, stream->length, payload);
    ssize_t total = 0;
    for (struct bytes rest = *stream; rest.length > 0 && total >= 0;) {
        struct bytes piece = take_some(&rest);
        ssize_t count = body_scan(&again, piece.data, piece.length, &pieces);
        total = count < 0 ? count : total + count;
    }
    CHECK(total == length && again.state == body.state && same_bufs(payload, &pieces));
    take(stream, (size_t)length);
    return length >= 0 && body.state == BODY_DONE;
}

/* Whether the connection is still HTTP after the reply. */
static bool take_reply(struct bytes *replies, const char *method)
{
    struct head head = {0};
    bool goes_on = true;
    while (goes_on && head.status < 200) {
        AUTO_BUF payload = {0};
        goes_on = head_parse_reply(replies->data, replies->length, &head) == 1;
        take(replies, head.length);
        goes_on = goes_on && take_body(replies, body_of_reply(&head, method), &payload);
    }
    head_free(&head);
    return goes_on;
}

static void check_labelled(const struct buf *body, const struct texts *announced)
{
    AUTO_JSON *create = parsed(body);
    const struct json *labels = json_get(create, "Labels");
    CHECK(label_member(create, "labels") == labels);
    CHECK(text_equal(json_text(json_get(labels, RUN_LABEL)), RUN));
    CHECK(texts_contain(announced, json_text(json_get(labels, REQUEST_LABEL))));
}

/* All that reaches the engine is well framed, and each create is labelled and was announced. */
static void check_requests(struct bytes requests, struct bytes replies,
                           const struct texts *announced)
{
    struct head head = {0};
    struct route route = {0};
    for (bool goes_on = true; goes_on && requests.length > 0;) {
        AUTO_BUF body = {0};
        CHECK(head_parse_request(requests.data, requests.length, &head) == 1);
        take(&requests, head.length);
        route_find(&route, head.method, head.target);
        CHECK(route.type != ROUTE_FOREIGN_CREATE);
        goes_on = take_body(&requests, body_of_request(&head), &body) &&
                  take_reply(&replies, head.method);
        if (route.type == ROUTE_CREATE)
            check_labelled(&body, announced);
    }
    route_free(&route);
    head_free(&head);
}

void fuzz(struct bytes input)
{
    AUTO_TEXTS announced = {0};
    AUTO_CLOSE int served = -1;
    int client = peer_saying(take_until(&input, "~~"), &served);
    AUTO_CLOSE int engine = peer_saying(input, &undialled);
    struct docker_endpoint endpoint = {.host = "unix:///nowhere"};
    struct relay relay = {-1, -1, RUN, &endpoint, .tell = tell, .context = &announced};
    connection_serve(&relay, served);
    fd_close(&undialled);
    fd_close(&client);
    AUTO_BUF received = {0};
    file_read_fd(engine, RELAY_MAX_BODY, &received);
    check_requests(bytes_of(&received), input, &announced);
}
