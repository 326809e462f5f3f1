#include "supervisor/lib/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "helper/base/fd.h"

#define SEND_PATIENCE (60 * SECOND)
/* Most waits are over sooner, and so cost no pidfd. */
#define SHORT_WAIT (100 * MILLISECOND)
#define READ_BYTES 2048

int channel_send(struct channel *channel, const char *line, size_t length)
{
    usec_t deadline = clock_after(SEND_PATIENCE);
    for (size_t done = 0; done < length;) {
        ssize_t count =
            send(channel->socket, line + done, length - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EAGAIN || !fd_wait(channel->socket, POLLOUT, deadline)) {
            channel_hang_up(channel);
            return -EPIPE;
        }
    }
    return 0;
}

/* Returns whether to read again. A fork of the host during our spawn has a copy of the server's
 * end, which hides its death from the socket, so a long wait watches the process as well. */
static bool await_input(struct channel *channel, usec_t deadline)
{
    if (fd_wait(channel->socket, POLLIN, usec_min(deadline, clock_after(SHORT_WAIT))))
        return true;
    if (clock_now() >= deadline)
        return false;

    AUTO_CLOSE int pidfd = child_open(&channel->server);
    struct pollfd watched[] = {{channel->socket, POLLIN, 0}, {pidfd, POLLIN, 0}};
    if (pidfd != -ESRCH)
        poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
    /* What it had sent can still be read, and then comes the end. */
    if (pidfd == -ESRCH || watched[1].revents)
        shutdown(channel->socket, SHUT_RD);
    return true;
}

static ssize_t receive(struct channel *channel, char bytes[static READ_BYTES], usec_t deadline)
{
    for (;;) {
        ssize_t count = recv(channel->socket, bytes, READ_BYTES, MSG_DONTWAIT);
        if (count >= 0 || errno != EAGAIN)
            return count > 0 ? count : -EPIPE;
        if (!await_input(channel, deadline))
            return -ETIMEDOUT;
    }
}

ssize_t channel_peek(struct channel *channel, size_t limit, usec_t deadline)
{
    struct buf *input = &channel->input;
    for (;;) {
        const char *text = buf_text(input);
        const char *end = memchr(text + channel->searched, '\n', input->length - channel->searched);
        if (end)
            return end - text + 1;
        channel->searched = input->length;
        if (input->length > limit)
            return -EMSGSIZE;

        char *room = buf_reserve(input, READ_BYTES);
        /* Nothing was read, so nothing was dropped, and a later call may find the memory. */
        input->failed = false;
        ssize_t count = room ? receive(channel, room, deadline) : -ENOMEM;
        if (count < 0)
            return count;
        buf_resize(input, input->length + (size_t)count);
    }
}

void channel_drop(struct channel *channel, size_t length)
{
    buf_consume(&channel->input, length);
    channel->searched = 0;
}

void channel_hang_up(struct channel *channel)
{
    shutdown(channel->socket, SHUT_WR);
}

void channel_drain(struct channel *channel)
{
    char discarded[READ_BYTES];
    while (receive(channel, discarded, NEVER) > 0)
        continue;
}

void channel_close(struct channel *channel, usec_t deadline)
{
    if (channel->socket >= 0)
        shutdown(channel->socket, SHUT_RDWR);
    fd_close(&channel->socket);
    child_reap(&channel->server, deadline);
}
