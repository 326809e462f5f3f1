#include "bridge/http/raw.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "helper/base/fd.h"

#define PIECE 16384

void raw_close(struct raw *raw)
{
    fd_close(&raw->fd);
    head_free(&raw->head);
    buf_free(&raw->early);
}

static int explain(int result, struct error *problem)
{
    const char *cause = result == -ETIMEDOUT    ? "no reply in time"
                        : result == -EFBIG      ? "the reply is too long"
                        : result == -EPROTO     ? "the reply is not HTTP"
                        : result == -ECONNRESET ? "the connection ended before the reply did"
                                                : strerror(-result);
    return error_set(problem, -result, "%s", cause);
}

/* The clock is asked too, since a server that floods is always ready. */
static ssize_t receive(struct raw *raw, usec_t deadline)
{
    if (clock_now() >= deadline || !fd_wait(raw->fd, POLLIN, deadline))
        return -ETIMEDOUT;
    ssize_t count = fd_read(raw->fd, buf_reserve(&raw->early, PIECE), PIECE);
    buf_resize(&raw->early, raw->early.length + (count > 0 ? (size_t)count : 0));
    return count;
}

static int send_all(int fd, const struct buf *request, usec_t deadline)
{
    for (size_t sent = 0; sent < request->length;) {
        if (clock_now() >= deadline || !fd_wait(fd, POLLOUT, deadline))
            return -ETIMEDOUT;
        ssize_t count =
            send(fd, request->data + sent, request->length - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        sent += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int compose(const struct http_request *request, struct buf *out, struct error *problem)
{
    const char *target = strchr(strstr(request->url, "://") + strlen("://"), '/');
    for (const char *at = target; *at; at++)
        if (*at <= ' ' || *at > '~')
            return error_set(problem, EINVAL, "the request's path cannot be part of a URL");
    buf_format(out, "%s %s HTTP/1.1\r\nUser-Agent: " HTTP_AGENT "\r\n", request->method, target);
    for (const char *const *header = request->headers; header && *header; header++)
        buf_format(out, "%s\r\n", *header);
    if (!strstr(out->data, "\nHost: "))
        buf_add_text(out, "Host: localhost\r\n");
    if (request->body)
        buf_format(out, "Content-Length: %zu\r\n", request->body_length);
    buf_add_text(out, "\r\n");
    if (request->body)
        buf_add(out, request->body, request->body_length);
    return 0;
}

int raw_request(struct raw *raw, const struct http_request *request, usec_t deadline,
                struct error *problem)
{
    AUTO_BUF message = {0};
    if (compose(request, &message, problem) < 0)
        return -EINVAL;
    int result = send_all(raw->fd, &message, deadline);
    /* A server may refuse a request, and hang up, without reading all of it. */
    if (result == -EPIPE || result == -ECONNRESET)
        result = 0;
    while (result == 0) {
        ssize_t count = receive(raw, deadline);
        result = count > 0   ? head_parse_reply(raw->early.data, raw->early.length, &raw->head)
                 : count < 0 ? (int)count
                             : -ECONNRESET;
    }
    if (result < 0)
        return explain(result, problem);
    raw->body = body_of_reply(&raw->head, request->method);
    if (raw->headers)
        buf_add(raw->headers, raw->early.data, raw->head.length);
    buf_consume(&raw->early, raw->head.length);
    return 0;
}

int raw_read_body(struct raw *raw, usec_t deadline, struct buf *payload)
{
    if (raw->body.state == BODY_DONE)
        return 0;
    ssize_t count = raw->early.length > 0 ? 1 : receive(raw, deadline);
    if (count == 0)
        return raw->body.state == BODY_ENDLESS ? 0 : -ECONNRESET;
    if (count > 0)
        count = body_scan(&raw->body, raw->early.data, raw->early.length, payload);
    buf_resize(&raw->early, 0);
    return count < 0 ? (int)count : 1;
}
