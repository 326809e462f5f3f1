#include "bridge/sandbox/docker/streams.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define FRAME_HEADER 8
#define PIECE 65536

/* More than an engine and the sockets on the way can have been holding. */
#define LAST_OUTPUT_LIMIT (32 << 20)

static size_t waiting(const struct streams *streams)
{
    return streams->raw->early.length - streams->delivered;
}

static void pass(struct streams *streams, size_t count)
{
    streams->delivered += count;
    streams->frame_left -= count;
}

static void end_input(struct streams *streams)
{
    streams->input_has_ended = true;
    shutdown(streams->raw->fd, SHUT_WR);
}

static bool may_have_token(const struct streams *streams)
{
    return streams->token && streams->frame_target == STDERR_FILENO;
}

/* Takes the next byte if it belongs to the token. What a daemon says after that is dropped. */
static bool take_ending(struct streams *streams)
{
    if (!may_have_token(streams))
        return false;
    char expected = streams->token[streams->matched];
    if (expected && expected != streams->raw->early.data[streams->delivered])
        return false;
    pass(streams, 1);
    if (expected && !streams->token[++streams->matched] && !streams->input_has_ended)
        end_input(streams);
    return true;
}

/* Reads past any headers and endings. Returns whether there are bytes for `frame_target`. */
static bool has_output(struct streams *streams)
{
    do {
        while (streams->frame_left == 0 && waiting(streams) >= FRAME_HEADER) {
            const unsigned char *header =
                (unsigned char *)streams->raw->early.data + streams->delivered;
            streams->frame_target = header[0] <= 1 ? STDOUT_FILENO : STDERR_FILENO;
            for (int i = 4; i < FRAME_HEADER; i++)
                streams->frame_left = streams->frame_left << 8 | header[i];
            streams->delivered += FRAME_HEADER;
        }
        if (streams->frame_left == 0 || waiting(streams) == 0)
            return false;
    } while (take_ending(streams));
    return true;
}

/* A pipe that is ready takes PIPE_BUF bytes without blocking, and perhaps no more. */
static void deliver(struct streams *streams)
{
    do {
        size_t held = may_have_token(streams) ? streams->matched : 0;
        const char *bytes = streams->raw->early.data + streams->delivered;
        size_t size =
            waiting(streams) < streams->frame_left ? waiting(streams) : streams->frame_left;
        size = size < PIPE_BUF ? size : PIPE_BUF;
        if (may_have_token(streams))
            size = bytes_find_token(bytes, size, streams->token);
        /* What was held back turned out not to be the token. */
        ssize_t count = held ? write(streams->frame_target, streams->token, held)
                             : write(streams->frame_target, bytes, size);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        streams->was_refused = streams->was_refused || count < 0;
        streams->has_lost = streams->has_lost || count < 0;
        if (held)
            streams->matched = 0;
        else
            pass(streams, count < 0 ? size : (size_t)count);
    } while (has_output(streams) && fd_wait(streams->frame_target, POLLOUT, 0));
}

static void receive(struct streams *streams)
{
    struct buf *frames = &streams->raw->early;
    if (streams->delivered >= waiting(streams)) {
        buf_consume(frames, streams->delivered);
        streams->delivered = 0;
    }
    ssize_t count = recv(streams->raw->fd, buf_reserve(frames, PIECE), PIECE, MSG_DONTWAIT);
    streams->has_ended = count == 0 || (count < 0 && errno != EAGAIN);
    buf_resize(frames, frames->length + (count > 0 ? (size_t)count : 0));
    has_output(streams);
}

static void take_input(struct streams *streams)
{
    ssize_t count = fd_read(STDIN_FILENO, streams->input, sizeof streams->input);
    streams->input_sent = 0;
    streams->input_length = count > 0 ? (size_t)count : 0;
    if (count <= 0 && count != -EAGAIN)
        end_input(streams);
}

static void send_input(struct streams *streams)
{
    ssize_t count = send(streams->raw->fd, streams->input + streams->input_sent,
                         streams->input_length - streams->input_sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0)
        streams->input_sent += (size_t)count;
    else if (errno != EAGAIN)
        streams->input_has_ended = true;
}

static void step(struct streams *streams, size_t limit, usec_t deadline)
{
    bool has_input = streams->input_sent < streams->input_length;
    bool wants_input = !streams->input_has_ended;
    int output = has_output(streams) ? streams->frame_target : -1;
    struct pollfd watched[] = {
        {output, POLLOUT, 0},
        {!streams->has_ended && waiting(streams) < limit ? streams->raw->fd : -1, POLLIN, 0},
        {wants_input && !has_input ? STDIN_FILENO : -1, POLLIN, 0},
        {wants_input && has_input ? streams->raw->fd : -1, POLLOUT, 0},
    };
    void (*const actions[])(struct streams *) = {deliver, receive, take_input, send_input};
    poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        if (watched[i].revents)
            actions[i](streams);
}

void streams_carry(struct streams *streams, usec_t timeout, usec_t stalled_timeout)
{
    usec_t deadline = clock_after(timeout);
    usec_t stalled_deadline = usec_min(deadline, clock_after(stalled_timeout));
    bool had_ended = streams->has_ended;
    while (streams->has_ended == had_ended && !streams->was_refused) {
        usec_t until = waiting(streams) >= PIECE ? stalled_deadline : deadline;
        if (clock_now() >= until)
            return;
        step(streams, PIECE, until);
    }
}

/* A stream may end without the token, and then what looked like its start was output. */
static void deliver_held(struct streams *streams)
{
    if (streams->matched == 0 || !streams->token[streams->matched])
        return;
    fd_wait(STDERR_FILENO, POLLOUT, NEVER);
    if (fd_write_all(STDERR_FILENO, streams->token, streams->matched) < 0)
        streams->has_lost = true;
    streams->matched = 0;
}

void streams_drain(struct streams *streams, usec_t timeout)
{
    streams->input_has_ended = true;
    for (usec_t deadline = clock_after(timeout); !streams->has_ended && clock_now() < deadline;)
        step(streams, LAST_OUTPUT_LIMIT, deadline);
    streams->has_ended = true;
    while (has_output(streams))
        step(streams, 0, NEVER);
    deliver_held(streams);
}
