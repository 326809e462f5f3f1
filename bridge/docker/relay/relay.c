#include "bridge/docker/relay/relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/docker/relay/connection.h"
#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "helper/tree/tree.h"

struct server {
    const struct relay *relay;
    pid_t connections[RELAY_MAX_CONNECTIONS];
    size_t count;
};

static void note_end(void *context, pid_t pid, int status)
{
    (void)status;
    struct server *server = context;
    for (size_t i = 0; i < server->count; i++)
        if (server->connections[i] == pid)
            server->connections[i] = server->connections[--server->count];
}

static void accept_one(struct server *server)
{
    const struct relay *relay = server->relay;
    AUTO_CLOSE int client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    pid_t self = getpid();
    pid_t child = client < 0 ? -1 : fork();
    if (child == 0) {
        close(relay->listener);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == self)
            connection_serve(relay, client);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        server->connections[server->count++] = child;
}

void relay_serve(const struct relay *relay)
{
    AUTO_CLOSE int signals = signals_capture(NULL);
    if (signals < 0 || tree_become_subreaper(NULL) < 0)
        return;
    struct server server = {.relay = relay};
    struct tree tree = {0};
    bool ending = false;
    while (!ending || !tree_is_empty(&tree)) {
        /* What the connections started, such as ssh, goes with the last of them. */
        bool clearing = ending && server.count == 0;
        if (clearing && !tree_kill(&tree))
            break;
        bool accepts = !ending && server.count < RELAY_MAX_CONNECTIONS;
        struct pollfd watched[] = {{signals, POLLIN, 0},
                                   {ending ? -1 : relay->control, POLLIN, 0},
                                   {accepts ? relay->listener : -1, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), clearing ? TREE_KILL_INTERVAL / MILLISECOND : -1);
        struct signalfd_siginfo signal;
        if (signals_read(signals, &signal) || clearing)
            tree_reap(note_end, &server);
        ending = ending || watched[1].revents;
        if (!ending && watched[2].revents)
            accept_one(&server);
    }
    tree_free(&tree);
}
