#include "bridge/docker/transport.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bridge/docker/ssh.h"
#include "helper/base/fd.h"

#define PARALLEL_REQUESTS 16

/* A login costs as much as many requests, and sshd turns a crowd of them away. */
#define PARALLEL_LOGINS 4
#define REQUESTS_WORTH_A_LOGIN 16

/* libcurl 7.88 cannot be handed a socket that is connected already. So it connects to one that
 * listens here, and the accepted end goes to ssh. */
struct tunnel {
    struct http_batch *batch; /* the caller's */
    struct ssh_logins logins;
    int listener;
    struct sockaddr_un address;
};

/* Bound with no name, it is given an unused abstract one. */
static int listen_anywhere(struct tunnel *tunnel, struct error *problem)
{
    struct sockaddr *address = (struct sockaddr *)&tunnel->address;
    address->sa_family = AF_UNIX;
    tunnel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (tunnel->listener < 0 || bind(tunnel->listener, address, sizeof(sa_family_t)) < 0 ||
        listen(tunnel->listener, SOMAXCONN) < 0 ||
        getsockname(tunnel->listener, address, &(socklen_t){sizeof tunnel->address}) < 0)
        return error_from_errno(problem, "cannot make a socket");
    tunnel->address.sun_path[0] = '@';
    return 0;
}

/* Anyone may connect to an abstract socket. */
static bool is_from_this_process(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == getpid();
}

static int on_connected(struct http_batch *batch, struct error *problem)
{
    struct tunnel *tunnel = batch->context;
    int result = 0;
    while (result == 0 && clock_now() < batch->deadline) {
        AUTO_CLOSE int fd = accept4(tunnel->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return errno == EAGAIN ? 0 : error_from_errno(problem, "cannot connect to ssh");
        if (is_from_this_process(fd))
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
    for (size_t i = 0; i < batch.count; i++)
        batch.exchanges[i].request.unix_socket = tunnel->address.sun_path;
    size_t logins = 1 + batch.count / REQUESTS_WORTH_A_LOGIN;
    batch.parallel = logins < PARALLEL_LOGINS ? logins : PARALLEL_LOGINS;
    batch.connected = on_connected;
    batch.finished = on_finished;
    batch.context = tunnel;
    http_call_all(&batch);
}

static void call_over_ssh(const struct docker_endpoint *endpoint, struct http_batch *batch)
{
    struct tunnel tunnel = {.batch = batch, .logins = {.endpoint = endpoint}};
    struct error problem;
    int result = listen_anywhere(&tunnel, &problem);
    if (result == 0)
        call_through(&tunnel);
    for (size_t i = 0; i < batch->count && result < 0; i++) {
        batch->exchanges[i].result = result;
        batch->exchanges[i].problem = problem;
        report(batch, i);
    }
    ssh_logins_end(&tunnel.logins);
    fd_close(&tunnel.listener);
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
