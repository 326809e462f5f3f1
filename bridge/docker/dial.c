#include "bridge/docker/dial.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "bridge/http/stream.h"
#include "helper/base/fd.h"

#define DIAL_PATIENCE (30 * SECOND)

static int limit_sending(int fd, usec_t patience)
{
    struct timeval limit = {.tv_sec = patience / SECOND};
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Only a blocking connect waits for room in a full backlog, and the send limit bounds that. */
static int dial_socket(const char *path, struct error *cause)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(cause, ENAMETOOLONG, "the path is too long for a socket");
    memcpy(address.sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && limit_sending(fd, DIAL_PATIENCE) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        limit_sending(fd, 0) == 0)
        return fd_take(&fd);
    int code = errno == EAGAIN ? ETIMEDOUT : errno;
    return error_set(cause, code, "%s", strerror(code));
}

static int dial_network(const struct docker_endpoint *endpoint, struct error *cause)
{
    AUTO_FREE char *url = docker_endpoint_url(endpoint, "/");
    return http_stream_open(url, endpoint->use_tls ? &endpoint->tls : NULL,
                            clock_after(DIAL_PATIENCE), cause);
}

int docker_dial(const struct docker_endpoint *endpoint, struct error *error)
{
    struct error cause;
    const char *path = docker_endpoint_socket(endpoint);
    int fd = path ? dial_socket(path, &cause) : dial_network(endpoint, &cause);
    if (fd < 0)
        return error_set(error, -fd, "cannot reach Docker at %s: %s", endpoint->host, cause.text);
    return fd;
}

void docker_hang_up(void)
{
}
