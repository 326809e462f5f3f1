#include "bridge/http/stream.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "bridge/http/transfer.h"
#include "helper/base/fd.h"

/* One direction. Nothing is read while bytes are held, so back-pressure passes through. */
struct lane {
    char bytes[64 * 1024];
    size_t start;
    size_t end;
    bool ended;
};

struct stream {
    struct transfer transfer;
    struct http_exchange exchange;
    int near; /* the other end of the caller's socket */
    int far;  /* libcurl's own */
    struct lane up;
    struct lane down;
};

/* Each of these four returns whether it got anywhere. */

static bool read_near(struct stream *stream)
{
    struct lane *lane = &stream->up;
    ssize_t count = recv(stream->near, lane->bytes, sizeof lane->bytes, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN)
        return false;
    lane->start = 0;
    lane->end = count > 0 ? (size_t)count : 0;
    lane->ended = count <= 0;
    /* libcurl cannot send TLS's own notice and go on reading. Go's servers, which engines are,
     * take an end between two records to mean the same. */
    if (lane->ended)
        shutdown(stream->far, SHUT_WR);
    return true;
}

static bool write_far(struct stream *stream)
{
    struct lane *lane = &stream->up;
    size_t count = 0;
    CURLcode code = libcurl.easy_send(stream->transfer.easy, lane->bytes + lane->start,
                                      lane->end - lane->start, &count);
    lane->start += count;
    if (code != CURLE_OK && code != CURLE_AGAIN) {
        lane->ended = true;
        shutdown(stream->near, SHUT_RD);
    }
    return count > 0 || lane->ended;
}

static bool read_far(struct stream *stream)
{
    struct lane *lane = &stream->down;
    lane->start = lane->end = 0;
    CURLcode code =
        libcurl.easy_recv(stream->transfer.easy, lane->bytes, sizeof lane->bytes, &lane->end);
    if (code == CURLE_AGAIN)
        return false;
    lane->ended = lane->end == 0;
    if (lane->ended)
        shutdown(stream->near, SHUT_WR);
    return true;
}

static bool write_near(struct stream *stream)
{
    struct lane *lane = &stream->down;
    ssize_t count = send(stream->near, lane->bytes + lane->start, lane->end - lane->start,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN)
        return false;
    lane->start += count > 0 ? (size_t)count : 0;
    lane->ended = count < 0;
    return true;
}

static bool wants_input(const struct lane *lane)
{
    return !lane->ended && lane->start == lane->end;
}

static bool has_output(const struct lane *lane)
{
    return !lane->ended && lane->start < lane->end;
}

/* A socket that nothing is wanted of is left out, or its hang-up would make poll() spin. */
static struct pollfd interest(int fd, const struct lane *from, const struct lane *to)
{
    short events = (short)((wants_input(from) ? POLLIN : 0) | (has_output(to) ? POLLOUT : 0));
    return (struct pollfd){.fd = events ? fd : -1, .events = events};
}

static void stream_free(struct stream *stream)
{
    transfer_close(&stream->transfer);
    http_exchange_free(&stream->exchange);
    fd_close(&stream->near);
    free(stream);
}

/* It waits only after a pass that moved nothing, since TLS holds bytes that poll() cannot see. */
static void *carry(void *context)
{
    struct stream *stream = context;
    while (!stream->up.ended || !stream->down.ended) {
        bool moved = wants_input(&stream->up) && read_near(stream);
        moved |= has_output(&stream->up) && write_far(stream);
        moved |= wants_input(&stream->down) && read_far(stream);
        moved |= has_output(&stream->down) && write_near(stream);
        struct pollfd watched[] = {interest(stream->near, &stream->up, &stream->down),
                                   interest(stream->far, &stream->down, &stream->up)};
        if (!moved)
            poll(watched, COUNT_OF(watched), -1);
    }
    stream_free(stream);
    return NULL;
}

static int connect_far(struct stream *stream, usec_t deadline)
{
    int result = libcurl_load(&stream->exchange.problem);
    if (result < 0 || (result = transfer_open(&stream->transfer, &stream->exchange)) < 0)
        return result;
    CURL *easy = stream->transfer.easy;
    libcurl.easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    libcurl.easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    libcurl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    libcurl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, clock_poll_timeout(deadline) + 1L);
    transfer_conclude(&stream->transfer, libcurl.easy_perform(easy));
    libcurl.easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &stream->far);
    return stream->exchange.result;
}

static int start_carrying(struct stream *stream)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(&stream->exchange.problem, "cannot make a socket");
    AUTO_CLOSE int callers = ends[0];
    stream->near = ends[1];
    pthread_t thread;
    int code = pthread_create(&thread, NULL, carry, stream);
    if (code != 0)
        return error_set(&stream->exchange.problem, code, "cannot start a thread: %s",
                         strerror(code));
    pthread_detach(thread);
    return fd_take(&callers);
}

int http_stream_open(const struct http_request *request, usec_t deadline, struct error *problem)
{
    struct stream *stream = memory_new(sizeof *stream);
    stream->near = -1;
    stream->exchange.request = *request;
    int result = connect_far(stream, deadline);
    if (result == 0)
        result = start_carrying(stream);
    if (result < 0) {
        *problem = stream->exchange.problem;
        stream_free(stream);
    }
    return result;
}
