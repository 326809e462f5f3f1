#include "supervisor/sandbox/forwarding.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/sandbox/command.h"
#include "bridge/sandbox/docker/docker.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"
#include "helper/base/units.h"

int forwarding_parse_port(const char *text, struct error *error)
{
    int64_t port;
    if (!parse_number(text, 1, UINT16_MAX, &port))
        return error_set(error, EINVAL,
                         "'%s' is not a port: give the number of one in the sandbox, "
                         "and custody chooses the one here",
                         text);
    return (int)port;
}

static const struct forwarded_port *find(const struct forwarding *forwarding, int inside)
{
    for (size_t i = 0; i < forwarding->count; i++)
        if (forwarding->ports[i].inside == inside)
            return &forwarding->ports[i];
    return NULL;
}

static int add(struct forwarding *forwarding, const struct driver *driver, int inside,
               struct error *error)
{
    const struct sandbox *sandbox = &driver->sandbox;
    if (private_fd(driver->run->namespaces, PRIVATE_FD_NET) >= 0)
        return error_set(error, ENOTSUP,
                         "no port can be forwarded under --private net (run the client with "
                         "custody exec)");
    if (!sandbox_has_runners(sandbox))
        return error_set(error, ENOTSUP,
                         "this %s sandbox cannot honour --publish or custody forward, because "
                         "custody-static does not run in it",
                         sandbox->backend_name);
    if (forwarding->count == FORWARDING_MAX_PORTS)
        return error_set(error, EMFILE, "a sandbox can have at most %d forwarded ports",
                         FORWARDING_MAX_PORTS);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return error_from_errno(error, "cannot listen on a loopback port for port %d", inside);
    forwarding->ports[forwarding->count++] =
        (struct forwarded_port){inside, ntohs(address.sin_port), fd_take(&fd)};
    return 0;
}

/* Each has two processes in the sandbox, and an eighth of its limit is left for commands. */
static size_t connection_limit(const struct sandbox *sandbox)
{
    int64_t pids = sandbox->settings->pids;
    if (!pids && sandbox->backend == &docker_backend)
        pids = DOCKER_DEFAULT_PIDS;
    int64_t room = (pids - pids / 8 + 1) / 2;
    return room > 0 && room < FORWARDING_MAX_CONNECTIONS ? (size_t)room
                                                         : FORWARDING_MAX_CONNECTIONS;
}

int forwarding_open(struct forwarding *forwarding, const struct driver *driver, struct error *error)
{
    const struct texts *published = &driver->run->options->published;
    *forwarding = (struct forwarding){.handover = {-1, -1},
                                      .connection_limit = connection_limit(&driver->sandbox)};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, forwarding->handover) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    fcntl(forwarding->handover[0], F_SETFL, O_NONBLOCK);
    int result = 0;
    for (size_t i = 0; i < published->count && result == 0; i++) {
        int port = forwarding_parse_port(published->items[i], error);
        result = find(forwarding, port) ? 0 : add(forwarding, driver, port, error);
    }
    return result;
}

void forwarding_close(struct forwarding *forwarding)
{
    for (size_t i = 0; i < forwarding->count; i++)
        fd_close(&forwarding->ports[i].listener);
    fd_close(&forwarding->handover[0]);
}

int forwarding_ask(struct forwarding *forwarding, const struct driver *driver, int port,
                   struct error *error)
{
    if (find(forwarding, port))
        return find(forwarding, port)->here;
    int result = add(forwarding, driver, port, error);
    if (result < 0)
        return result;
    struct forwarded_port *added = &forwarding->ports[forwarding->count - 1];
    if (socket_send_fds(forwarding->handover[1], added, sizeof *added, &added->listener, 1) < 0)
        return error_set(error, EPIPE, "cannot forward port %d: the hold is ending", port);
    return added->here;
}

void forwarding_describe(const struct forwarding *forwarding, struct json_writer *writer)
{
    json_begin_object(writer, "ports");
    for (size_t i = 0; i < forwarding->count; i++)
        json_put_integer(writer, number_text(forwarding->ports[i].inside).text,
                         forwarding->ports[i].here);
    json_end_object(writer);
}

size_t forwarding_watch(const struct forwarding *forwarding, struct pollfd *watched)
{
    size_t count =
        forwarding->connections.count < forwarding->connection_limit ? forwarding->count : 0;
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){forwarding->ports[i].listener, POLLIN, 0};
    return count;
}

void forwarding_take_listeners(struct forwarding *forwarding)
{
    struct forwarded_port port;
    int fd;
    while (socket_receive_fds(forwarding->handover[0], &port, sizeof port, &fd, 1) == 0) {
        port.listener = fd;
        if (forwarding->count < FORWARDING_MAX_PORTS)
            forwarding->ports[forwarding->count++] = port;
        else
            close(fd);
    }
}

void forwarding_carry(struct driver *driver, int connection, int port, int64_t command_tag)
{
    struct number_text operand = number_text(port);
    struct sandbox_command command = {.argv = (char *[]){"connect", operand.text, NULL},
                                      .environment = &driver->environment,
                                      .directory = "/",
                                      .is_tool = true,
                                      .command_tag = command_tag};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (dup2(connection, STDIN_FILENO) >= 0 && dup2(connection, STDOUT_FILENO) >= 0)
        sandbox_run(&driver->sandbox, &command, &(struct error){0});
}
