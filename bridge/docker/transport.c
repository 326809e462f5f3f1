#include "bridge/docker/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bridge/docker/ssh.h"
#include "helper/base/fd.h"

#define PARALLEL_REQUESTS 50

/* A login costs as much as many requests, and sshd turns a crowd of them away. */
#define PARALLEL_LOGINS 4
#define REQUESTS_WORTH_A_LOGIN 16

/* libcurl 7.88 cannot be handed a socket that is connected already, and never reuses a connection
 * to an abstract one. So it connects to one that listens here, and the accepted end goes to ssh. */
struct tunnel {
    struct http_batch *batch; /* the caller's */
    struct ssh_logins logins;
    int listener;
    int file; /* the listener's, which has no name left */
};

/* With its name gone at once, nobody else can connect to it and nothing can be left behind. */
static int bind_privately(struct tunnel *tunnel, const char *parent, struct error *problem)
{
    AUTO_FREE char *folder = text_format("%s/custody-ssh.XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_from_errno(problem, "cannot make a folder in %s", parent);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    int result = 0;
    if (bind(tunnel->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(tunnel->listener, SOMAXCONN) < 0 ||
        (tunnel->file = open(address.sun_path, O_PATH | O_CLOEXEC)) < 0)
        result = error_from_errno(problem, "cannot listen in %s", parent);
    unlink(address.sun_path);
    rmdir(folder);
    return result;
}

/* Memory is tried first, since a full disk must not stop a release. */
static int open_tunnel(struct tunnel *tunnel, struct error *problem)
{
    tunnel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (tunnel->listener < 0)
        return error_from_errno(problem, "cannot make a socket");
    if (bind_privately(tunnel, "/dev/shm", problem) == 0)
        return 0;
    return bind_privately(tunnel, "/tmp", problem);
}

static int on_connected(struct http_batch *batch, struct error *problem)
{
    struct tunnel *tunnel = batch->context;
    int result = 0;
    while (result == 0) {
        AUTO_CLOSE int fd = accept4(tunnel->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return errno == EAGAIN ? 0 : error_from_errno(problem, "cannot connect to ssh");
        result = ssh_log_in(&tunnel->logins, fd, problem);
    }
    return result;
}

static void report(struct http_batch *batch, size_t index)
{
    if (batch->finished)
        batch->finished(batch, index);
}

static void on_finished(struct http_batch *batch, size_t index)
{
    struct tunnel *tunnel = batch->context;
    if (batch->exchanges[index].result == -EPROTO)
        ssh_explain(&tunnel->logins, &batch->exchanges[index].problem);
    report(tunnel->batch, index);
    batch->deadline = tunnel->batch->deadline;
}

static void call_through(struct tunnel *tunnel)
{
    struct http_batch batch = *tunnel->batch;
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", tunnel->file);
    for (size_t i = 0; i < batch.count; i++)
        batch.exchanges[i].request.unix_socket = path;
    size_t logins = 1 + batch.count / REQUESTS_WORTH_A_LOGIN;
    batch.parallel = logins < PARALLEL_LOGINS ? logins : PARALLEL_LOGINS;
    batch.connected = on_connected;
    batch.finished = on_finished;
    batch.context = tunnel;
    http_call_all(&batch);
}

static void call_over_ssh(const struct docker_endpoint *endpoint, struct http_batch *batch)
{
    struct tunnel tunnel = {.batch = batch, .logins = {.endpoint = endpoint}, .file = -1};
    struct error problem;
    int result = open_tunnel(&tunnel, &problem);
    if (result == 0)
        call_through(&tunnel);
    for (size_t i = 0; i < batch->count && result < 0; i++) {
        batch->exchanges[i].result = result;
        batch->exchanges[i].problem = problem;
        report(batch, i);
    }
    ssh_logins_end(&tunnel.logins);
    fd_close(&tunnel.listener);
    fd_close(&tunnel.file);
}

void docker_transport(const struct docker_endpoint *endpoint, struct http_batch *batch)
{
    if (docker_endpoint_is_ssh(endpoint)) {
        call_over_ssh(endpoint, batch);
        return;
    }
    for (size_t i = 0; i < batch->count; i++) {
        batch->exchanges[i].request.unix_socket = docker_endpoint_socket(endpoint);
        batch->exchanges[i].request.tls = endpoint->use_tls ? &endpoint->tls : NULL;
    }
    batch->parallel = PARALLEL_REQUESTS;
    http_call_all(batch);
}
