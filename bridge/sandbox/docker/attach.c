#include "bridge/sandbox/docker/attach.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/docker/dial.h"
#include "bridge/sandbox/docker/apart.h"
#include "bridge/sandbox/docker/exec.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"

static int dial_and_send(struct sandbox *sandbox, int line, struct error *error)
{
    static struct docker_client client;
    docker_client_resume(&client, sandbox);
    AUTO_CLOSE int fd = docker_dial(&client.endpoint, error);
    if (fd >= 0 && socket_send_fds(line, &(char){0}, 1, &fd, 1) < 0)
        return error_from_errno(error, "cannot pass the connection to Docker on");
    return fd < 0 ? fd : 0;
}

/* A connection to a remote engine needs a process that carries its bytes. */
static int dial_apart(struct sandbox *sandbox, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int line = ends[0];
    int fd = apart_run(sandbox, dial_and_send, ends[1], error);
    close(ends[1]);
    if (fd == 0 && socket_receive_fds(line, &(char){0}, 1, &fd, 1) < 0)
        return error_set(error, EIO, "cannot take the connection to Docker over");
    return fd;
}

static int attach(struct sandbox *sandbox, const char *path, const char *body, struct raw *stream,
                  struct error *error)
{
    AUTO_DOCKER_CLIENT client = {0};
    docker_client_resume(&client, sandbox);
    if (!docker_endpoint_socket(&client.endpoint)) {
        int fd = dial_apart(sandbox, error);
        if (fd < 0)
            return fd;
        stream->fd = fd;
    }
    return docker_client_post(&client, path, LINK_UPGRADE, body, stream, error);
}

int attach_to_first(struct sandbox *sandbox, struct raw *stream, struct error *error)
{
    AUTO_FREE char *path = text_format("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1",
                                       sandbox_get(sandbox, "id"));
    return attach(sandbox, path, "", stream, error);
}

int attach_to_exec(struct sandbox *sandbox, const char *path, struct raw *stream,
                   struct error *error)
{
    AUTO_FREE char *start = text_format("%s/start", path);
    return attach(sandbox, start, EXEC_START_BODY, stream, error);
}
