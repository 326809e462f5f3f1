#include "bridge/sandbox/tools/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/units.h"

/* A server whose backlog is full does not answer. */
#define CONNECT_TIMEOUT_SECONDS 60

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

/* Each direction goes on until its own end. */
static void copy_both_ways(int socket)
{
    struct direction directions[] = {{.from = STDIN_FILENO, .to = socket},
                                     {.from = socket, .to = STDOUT_FILENO}};
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        fcntl(directions[i].to, F_SETFL, O_NONBLOCK);
    while (!directions[0].is_over || !directions[1].is_over) {
        struct pollfd watched[4];
        watch(&directions[0], watched);
        watch(&directions[1], watched + 2);
        poll(watched, COUNT_OF(watched), -1);
        for (size_t i = 0; i < COUNT_OF(directions); i++) {
            if (directions[i].is_over || move(&directions[i], watched + 2 * i))
                continue;
            directions[i].is_over = true;
            shutdown(directions[i].to, SHUT_WR);
        }
    }
}

static int connect_to(const struct sockaddr *address, socklen_t size)
{
    struct timeval timeout = {.tv_sec = CONNECT_TIMEOUT_SECONDS};
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(fd, address, size) < 0)
        return -errno;
    return fd_take(&fd);
}

static int run(char *const *operands, struct error *error)
{
    int64_t port;
    if (!parse_number(operands[0], 1, UINT16_MAX, &port))
        return error_set(error, EINVAL, "%s is not a port", operands[0]);
    struct sockaddr_in v4 = {.sin_family = AF_INET,
                             .sin_port = htons((uint16_t)port),
                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {
        .sin6_family = AF_INET6, .sin6_port = v4.sin_port, .sin6_addr = in6addr_loopback};
    AUTO_CLOSE int fd = connect_to((struct sockaddr *)&v4, sizeof v4);
    /* A server that listens on "localhost" may have only this one. */
    if (fd == -ECONNREFUSED)
        fd = connect_to((struct sockaddr *)&v6, sizeof v6);
    if (fd < 0)
        return error_set(error, ECONNREFUSED, "nothing answers on port %s", operands[0]);
    signal(SIGPIPE, SIG_IGN);
    copy_both_ways(fd);
    return 0;
}

const struct tool connect_tool = {
    .name = "connect", .operand_count = 1, .run = run, .feature = "forwarding a port"};
