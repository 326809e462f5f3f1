#include "helper/base/port_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/un.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/random.h"

#define FIRST_PORT 20000 /* well-known servers are below it */
#define PORT_COUNT (65536 - FIRST_PORT)

struct port_range {
    long first;
    long last;
};

/* Kubernetes redirects these without listening on them. */
static const struct port_range node_ports = {30000, 32767};

static bool is_within(struct port_range range, int port)
{
    return port >= range.first && port <= range.last;
}

/* The ports that the kernel gives to clients, and to servers that ask for port 0. */
static struct port_range ephemeral_ports(void)
{
    char text[32];
    if (file_peek(AT_FDCWD, "/proc/sys/net/ipv4/ip_local_port_range", text, sizeof text) <= 0)
        return (struct port_range){32768, 60999};
    char *rest;
    long first = strtol(text, &rest, 10);
    return (struct port_range){first, strtol(rest, NULL, 10)};
}

/* Returns a socket bound to the port on every address, which fails if anything else has it. */
static int bind_everywhere(int type, int port)
{
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = ipv6.sin6_port};
    AUTO_CLOSE int fd = socket(AF_INET6, type | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        return bind(fd, (struct sockaddr *)&ipv6, sizeof ipv6) < 0 ? -errno : fd_take(&fd);
    }
    fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, (struct sockaddr *)&ipv4, sizeof ipv4) < 0 ? -errno : fd_take(&fd);
}

/* An abstract socket's name is shared by the users of a network namespace, as its ports are, and
 * goes with the last process that holds it. */
static int lock_port(int port)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "custody-port-%d", port);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ? -errno : fd_take(&fd);
}

/* Returns the claim's descriptor. An ephemeral port has to stay bound, to be kept from clients, and
 * then only a server that sets SO_REUSEADDR can bind it too. */
static int try_port(int port, bool is_ephemeral)
{
    AUTO_CLOSE int lock = lock_port(port);
    if (lock < 0)
        return fd_take(&lock);
    AUTO_CLOSE int udp = bind_everywhere(SOCK_DGRAM, port);
    if (udp == -EADDRINUSE)
        return fd_take(&udp);
    AUTO_CLOSE int tcp = bind_everywhere(SOCK_STREAM, port);
    if (tcp >= 0 && is_ephemeral)
        setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return fd_take(tcp < 0 || is_ephemeral ? &tcp : &lock);
}

int port_claim(struct port_claim *claim, struct error *error)
{
    struct port_range ephemeral = ephemeral_ports();
    AUTO_FREE char *random = random_hex(3);
    int start = (int)strtol(random, NULL, 16);
    int fd = -EADDRINUSE;
    /* The ephemeral ports come last, for a machine that has no others. The stride shares no factor
     * with the count, so that each round visits every port. */
    for (int i = 0; i < 2 * PORT_COUNT && fd == -EADDRINUSE; i++) {
        bool is_ephemeral = i >= PORT_COUNT;
        claim->port = FIRST_PORT + (start + i * 7919) % PORT_COUNT;
        if (is_within(ephemeral, claim->port) == is_ephemeral &&
            !is_within(node_ports, claim->port))
            fd = try_port(claim->port, is_ephemeral);
    }
    claim->fd = fd;
    errno = fd < 0 ? -fd : 0;
    return fd < 0 ? error_from_errno(error, "cannot find a free port from %d up", FIRST_PORT) : 0;
}
