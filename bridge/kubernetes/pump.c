#include "bridge/kubernetes/pump.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "bridge/kubernetes/websocket.h"

#define PIECE 32768

/* Load balancers drop a connection that is idle for a minute. */
#define PING_INTERVAL (20 * SECOND)

/* Nothing is read from one side while the other has not taken the last piece. */
struct pump {
    int far;
    int near;
    int errors;
    struct websocket incoming;
    struct buf outgoing;
    bool input_ended;
    bool far_ended;
};

/* What cannot be delivered is dropped, and then it returns false. */
static bool flush(int fd, struct buf *bytes)
{
    ssize_t count =
        bytes->length > 0 ? send(fd, bytes->data, bytes->length, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    if (count == 0 || (count < 0 && errno == EAGAIN))
        return true;
    buf_consume(bytes, count < 0 ? bytes->length : (size_t)count);
    return count > 0;
}

static void take(struct pump *pump, const char *bytes, size_t length)
{
    pump->far_ended =
        websocket_feed(&pump->incoming, bytes, length) < 0 || pump->incoming.is_closed;
}

static void read_far(struct pump *pump)
{
    char bytes[2 * PIECE];
    ssize_t count = recv(pump->far, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0)
        take(pump, bytes, (size_t)count);
    else if (count == 0 || errno != EAGAIN)
        pump->far_ended = true;
}

static void read_near(struct pump *pump)
{
    char message[PIECE];
    message[0] = CHANNEL_STDIN;
    ssize_t count = recv(pump->near, message + 1, sizeof message - 1, MSG_DONTWAIT);
    if (count > 0) {
        websocket_frame(&pump->outgoing, OPCODE_BINARY, message, (uint16_t)(count + 1));
    } else if (count == 0 || errno != EAGAIN) {
        websocket_frame(&pump->outgoing, OPCODE_BINARY,
                        (char[]){(char)CHANNEL_CLOSE, CHANNEL_STDIN}, 2);
        pump->input_ended = true;
    }
}

static struct pollfd interest(int fd, bool reads, const struct buf *unsent)
{
    short events = (short)((reads ? POLLIN : 0) | (unsent->length > 0 ? POLLOUT : 0));
    return (struct pollfd){.fd = events ? fd : -1, .events = events};
}

static bool step(struct pump *pump)
{
    struct websocket *incoming = &pump->incoming;
    struct buf *output = &incoming->channels[CHANNEL_STDOUT];
    struct buf *errors = &incoming->channels[CHANNEL_STDERR];
    if (incoming->owes_pong && pump->outgoing.length == 0) {
        websocket_frame(&pump->outgoing, OPCODE_PONG, incoming->ping.data,
                        (uint16_t)incoming->ping.length);
        incoming->owes_pong = false;
    }
    flush(pump->near, output);
    flush(pump->errors, errors);
    if (!flush(pump->far, &pump->outgoing))
        pump->input_ended = true;
    bool reads_far = output->length == 0 && errors->length == 0;
    bool reads_near = !pump->input_ended && pump->outgoing.length == 0;
    if (reads_far && pump->far_ended)
        return false;
    struct pollfd watched[] = {interest(pump->far, reads_far, &pump->outgoing),
                               interest(pump->near, reads_near, output),
                               interest(pump->errors, false, errors)};
    int ready = poll(watched, COUNT_OF(watched), (int)(PING_INTERVAL / MILLISECOND));
    if (ready == 0 && pump->outgoing.length == 0)
        websocket_frame(&pump->outgoing, OPCODE_PING, "", 0);
    if (reads_far && watched[0].revents)
        read_far(pump);
    if (reads_near && watched[1].revents)
        read_near(pump);
    return true;
}

void pump_run(const struct raw *far, int near, int errors, struct buf *status)
{
    struct pump pump = {.far = far->fd, .near = near, .errors = errors};
    take(&pump, far->early.data, far->early.length);
    while (step(&pump))
        continue;
    /* Input that is left unread would turn the end of the output into an error. */
    shutdown(near, SHUT_RDWR);
    shutdown(errors, SHUT_RDWR);
    char unread[PIECE];
    while (recv(near, unread, sizeof unread, MSG_DONTWAIT) > 0)
        continue;
    const struct buf *said = &pump.incoming.channels[CHANNEL_STATUS];
    buf_add(status, buf_text(said), said->length);
    websocket_free(&pump.incoming);
    buf_free(&pump.outgoing);
}
