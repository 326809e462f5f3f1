#include "helper/stream/duplex.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/memory.h"

struct direction {
    int from;
    int to;
    bool is_over;
    size_t sent;
    size_t length;
    char bytes[65536];
};

static void watch(const struct direction *direction, struct pollfd watched[2])
{
    bool is_full = direction->sent < direction->length;
    watched[0] = (struct pollfd){direction->is_over || is_full ? -1 : direction->from, POLLIN, 0};
    watched[1] = (struct pollfd){direction->is_over ? -1 : direction->to, is_full ? POLLOUT : 0, 0};
}

/* Returns whether there may be more. A write finds out what is wrong with `to`, so it is only taken
 * at its word while there is nothing to write. */
static bool move(struct direction *direction, const struct pollfd watched[2])
{
    if (watched[0].revents) {
        ssize_t count = fd_read(direction->from, direction->bytes, sizeof direction->bytes);
        if (count <= 0)
            return count == -EAGAIN;
        direction->sent = 0;
        direction->length = (size_t)count;
    }
    if (direction->sent == direction->length)
        return !watched[1].revents;
    ssize_t count = write(direction->to, direction->bytes + direction->sent,
                          direction->length - direction->sent);
    direction->sent += count > 0 ? (size_t)count : 0;
    return count >= 0 || errno == EAGAIN;
}

bool duplex_copy(int socket, int in, int out, int interrupt)
{
    struct direction sending = {.from = in, .to = socket};
    struct direction receiving = {.from = socket, .to = out};
    const int all[] = {socket, in, out};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        fcntl(all[i], F_SETFL, fcntl(all[i], F_GETFL) | O_NONBLOCK);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    bool is_whole = true;
    while (!sending.is_over || !receiving.is_over) {
        struct pollfd watched[5] = {[4] = {interrupt, POLLIN, 0}};
        watch(&sending, watched);
        watch(&receiving, watched + 2);
        poll(watched, COUNT_OF(watched), -1);
        is_whole = is_whole && !watched[4].revents &&
                   !((watched[1].revents | watched[2].revents) & POLLERR);
        if (!sending.is_over && (watched[4].revents || !move(&sending, watched))) {
            sending.is_over = true;
            shutdown(socket, SHUT_WR);
            close(in);
        }
        if (!receiving.is_over && (watched[4].revents || !move(&receiving, watched + 2))) {
            receiving.is_over = true;
            shutdown(out, SHUT_WR);
            close(out);
        }
    }
    return is_whole;
}
