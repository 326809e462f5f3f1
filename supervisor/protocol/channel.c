#include "supervisor/protocol/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "helper/base/fd.h"

#define SERVER_TIMEOUT (30 * SECOND)

struct json_writer *channel_begin(struct channel *channel, enum packet_kind kind, const char *event)
{
    buf_add_byte(&channel->pending, (char)kind);
    channel->writer = (struct json_writer){.out = &channel->pending};
    json_begin_object(&channel->writer, NULL);
    json_put_text(&channel->writer, "event", event);
    json_put_text(&channel->writer, "id", channel->id);
    return &channel->writer;
}

void channel_end(struct channel *channel)
{
    json_end_object(&channel->writer);
    buf_add_byte(&channel->pending, '\n');
    channel_flush(channel);
}

void channel_flush(struct channel *channel)
{
    struct buf *pending = &channel->pending;
    size_t sent = 0;
    while (sent < pending->length) {
        char *start = pending->data + sent;
        size_t length =
            pending->length - sent < CHANNEL_PACKET ? pending->length - sent : CHANNEL_PACKET;
        const char *newline = memchr(start, '\n', length);
        length = newline ? (size_t)(newline - start) + 1 : length;
        struct iovec parts[] = {{(char[]){PACKET_MORE}, channel->mid_line}, {start, length}};
        struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        if (channel->fd < 0 || sendmsg(channel->fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
            if (channel->fd < 0 || errno == EPIPE || errno == ECONNRESET)
                sent = pending->length;
            break;
        }
        sent += length;
        channel->mid_line = !newline;
    }
    buf_consume(pending, sent);
}

void channel_drain(struct channel *channel)
{
    usec_t deadline = clock_after(SERVER_TIMEOUT);
    while (channel->pending.length > 0 && clock_now() < deadline) {
        fd_wait(channel->fd, POLLOUT, deadline);
        channel_flush(channel);
    }
    buf_free(&channel->pending);
}

void channel_put_error(struct json_writer *writer, const char *code, const char *message,
                       bool is_final)
{
    json_put_text(writer, "code", code);
    json_put_text(writer, "message", message);
    json_put_bool(writer, "final", is_final);
}

void channel_fail(struct channel *channel, const char *code, const char *message)
{
    channel_put_error(channel_begin(channel, PACKET_FINAL, "error"), code, message, true);
    channel_end(channel);
    channel_drain(channel);
}

void channel_released(struct channel *channel, int status, bool verified, const char *message,
                      const struct buf *receipt)
{
    AUTO_FREE char *object = text_copy_bytes(receipt->data, receipt->length - 1);
    struct json_writer *writer =
        channel_begin(channel, verified ? PACKET_FINAL : PACKET_UNVERIFIED, "released");
    json_put_integer(writer, "status", status);
    json_put_text(writer, "message", message);
    json_put_raw(writer, "receipt", object);
    channel_end(channel);
    channel_drain(channel);
}

int channel_receive(int fd, struct channel_line *line)
{
    static char packet[CHANNEL_PACKET + 1];
    ssize_t length = recv(fd, packet, sizeof packet, MSG_DONTWAIT);
    /* A reset only says that an order went unread; what was sent before it can still be had. */
    if (length <= 0)
        return length < 0 ? 0 : -1;
    /* A line that was begun and not ended came from a keeper that was killed. */
    if (packet[0] != PACKET_MORE) {
        line->kind = (enum packet_kind)packet[0];
        buf_resize(&line->text, 0);
    }
    buf_add(&line->text, packet + 1, (size_t)length - 1);
    return packet[length - 1] == '\n';
}
