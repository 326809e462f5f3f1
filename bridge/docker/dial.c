#include "bridge/docker/dial.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "bridge/docker/ssh.h"
#include "bridge/http/stream.h"
#include "helper/base/fd.h"

#define DIAL_TIMEOUT (30 * SECOND)
#define GREETING_LIMIT 8192

static int limit_sending(int fd, usec_t timeout)
{
    struct timeval limit = {.tv_sec = timeout / SECOND, .tv_usec = timeout % SECOND};
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Only a blocking connect waits for room in a full backlog, and the send limit bounds that. */
int docker_dial_socket(const char *path, usec_t deadline, struct error *cause)
{
    usec_t timeout = deadline - clock_now();
    if (timeout <= 0)
        return error_set(cause, ETIMEDOUT, "no reply in time");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(cause, ENAMETOOLONG, "the path is too long for a socket");
    memcpy(address.sun_path, path, strlen(path));
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && limit_sending(fd, timeout) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        limit_sending(fd, 0) == 0)
        return fd_take(&fd);
    int code = errno == EAGAIN ? ETIMEDOUT : errno;
    return error_set(cause, code, "%s", strerror(code));
}

static int dial_network(const struct docker_endpoint *endpoint, struct error *cause)
{
    AUTO_FREE char *url = docker_endpoint_url(endpoint, "/");
    struct http_request request = {
        .method = "GET", .url = url, .tls = endpoint->use_tls ? &endpoint->tls : NULL};
    return http_stream_open(&request, clock_after(DIAL_TIMEOUT), cause);
}

/* Only an answer shows that the login worked. The one to a HEAD ends with its headers. */
static int greet(int fd, struct error *cause)
{
    static const char ping[] = "HEAD /_ping HTTP/1.1\r\nHost: localhost\r\n\r\n";
    usec_t deadline = clock_after(DIAL_TIMEOUT);
    send(fd, ping, sizeof ping - 1, MSG_NOSIGNAL);
    char reply[GREETING_LIMIT] = "";
    for (size_t length = 0; !strstr(reply, "\r\n\r\n");) {
        if (!fd_wait(fd, POLLIN, deadline))
            return error_set(cause, ETIMEDOUT, "no reply in time");
        ssize_t count = fd_read(fd, reply + length, sizeof reply - 1 - length);
        if (count <= 0)
            return error_set(cause, EPROTO, "no engine answered through ssh");
        length += (size_t)count;
    }
    return 0;
}

static int dial_ssh(const struct docker_endpoint *endpoint, struct error *cause)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(cause, "cannot make a socket");
    AUTO_CLOSE int fd = ends[0];
    static struct ssh_logins logins; /* kept until the process ends */
    logins.endpoint = endpoint;
    int result = ssh_log_in(&logins, ends[1], cause);
    fd_close(&ends[1]);
    if (result == 0)
        result = greet(fd, cause);
    if (result == 0)
        return fd_take(&fd);
    ssh_explain(&logins, cause);
    ssh_logins_end(&logins);
    return result;
}

static int dial(const struct docker_endpoint *endpoint, struct error *cause)
{
    const char *path = docker_endpoint_socket(endpoint);
    if (path)
        return docker_dial_socket(path, clock_after(DIAL_TIMEOUT), cause);
    if (docker_endpoint_is_ssh(endpoint))
        return dial_ssh(endpoint, cause);
    return dial_network(endpoint, cause);
}

int docker_dial(const struct docker_endpoint *endpoint, struct error *error)
{
    struct error cause;
    int fd = dial(endpoint, &cause);
    if (fd < 0)
        return error_set(error, -fd, "cannot reach Docker at %s: %s", endpoint->host, cause.text);
    return fd;
}
