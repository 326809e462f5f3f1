#include "bridge/sandbox/tools/connect.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/units.h"
#include "helper/stream/duplex.h"

/* A server whose backlog is full does not answer. */
#define CONNECT_TIMEOUT_SECONDS 60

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
    duplex_copy(fd, STDIN_FILENO, STDOUT_FILENO, -1);
    return 0;
}

const struct tool connect_tool = {
    .name = "connect", .operand_count = 1, .run = run, .feature = "forwarding a port"};
